import json

import pytest

from tests import repositories, servers
from tests.integration.toys import embedding, toy, wheel
from tests.integration.user import REPOSITORY, rarely

MODULE = "/opt/env/lib/python3.8/site-packages/packjob_toy.py"
# optuna is a program that calls packjob, and test_python.py runs it.
EXAMPLES = sorted({path.name for path in REPOSITORY.glob("examples/*")} - {"optuna"})


@pytest.mark.exhaustive
@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_passes(cloner, example):
    user = cloner(f"examples/{example}")
    digests = user("build").stdout.split()
    assert [line.split()[:2] for line in user("verify").stdout.splitlines()] == [
        ["Verified", digest] for digest in digests
    ]


def test_a_missing_or_stale_lock_fails(newcomer, plain):
    assert "packjob.lock is missing" in newcomer()("verify", code=1).stderr
    assert "is stale" in plain().write(toy("1"))("verify", code=1).stderr


@pytest.mark.parametrize(
    "value",
    ["uuid.uuid4()", *rarely("datetime.date.today().year")],
)
def test_a_build_that_embeds_chance_or_the_date_is_named_with_its_file(plain, value):
    verdict = json.loads(embedding(plain(), value)("verify", "--json", code=1).stdout)
    (found,) = verdict["differences"]
    assert (found["package"], found["file"], found["kind"]) == (
        "packjob_toy 1.0",
        MODULE,
        "content",
    )
    assert not verdict["verified"]


@pytest.mark.exhaustive
def test_an_expected_digest_is_checked_and_a_mount_is_reported(plain):
    user = plain("mounts: [/scratch]")
    old = user.write(toy("1")).digest()
    assert "the mount /scratch is not pinned" in user("verify", "--expect", old).stdout
    user.write(toy("2"))("lock")
    assert "toy 2: /opt/env/lib" in user("verify", "--expect", old, code=1).stdout
    assert "is not a digest" in user("verify", "--expect=", code=2).stderr


@pytest.mark.exhaustive
def test_an_expected_image_that_is_not_cached_still_fails(plain):
    told = plain()("verify", "--expect", "0" * 64, code=1).stdout
    assert "two builds agree here" in told


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("open('a', 'w').write('same')", 0, "and the outputs"),
        ("import os; open('a', 'wb').write(os.urandom(8))", 1, "a: its content differs"),
        pytest.param("pass", 1, "wrote no file", marks=pytest.mark.exhaustive),
        pytest.param("exit(3)", 1, "the job failed", marks=pytest.mark.exhaustive),
    ],
)
def test_outputs_are_compared_over_two_runs(plain, script, code, message):
    done = plain().write({"main.py": script})("verify", "--outputs", code=code)
    assert message in done.stdout + done.stderr


@pytest.mark.exhaustive
def test_a_past_run_is_rebuilt_from_its_record_for_as_long_as_its_archives_last(plain, tmp_path):
    ((name, content),) = wheel("toy", "7").items()
    pages = repositories.index({name.removeprefix("wheels/"): content})
    with servers.files(pages) as server:
        user = plain().write({"requirements.txt": f"-i {server.url}/simple\ntoy"})
        user("run", "true")
        digest = user.digest()
        user.write(toy("8"))("build")
        assert user("verify", "latest").stdout == f"Verified {digest}\n"

        del pages[f"/files/{name.removeprefix('wheels/')}"]
        told = user.setting(PACKJOB_CACHE=tmp_path)("verify", "latest", code=1).stderr
    assert "cannot be rebuilt" in told
    assert "toy-7-py3-none-any.whl" in told
