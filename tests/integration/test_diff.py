import json
import shutil

import pytest

from tests.integration.toys import toy, wheel


def changes(user, *sides):
    found = json.loads(user("diff", "--json", *sides).stdout)["changes"]
    return {(c["section"], c["name"]): (c["before"], c["after"]) for c in found}


def test_two_runs_show_what_changed_since_last_week(plain):
    user = plain().write(wheel("toy", "2") | toy("1") | {"main.py": "1", "gone.txt": ""})
    user("run", "--env", "LR=0.1")
    first = user.latest.resolve().name
    (user.folder / "gone.txt").unlink()
    user.write(toy("2") | {"main.py": "2"})(
        "run", "--env", "LR=0.2", "--memory=1G", "main.py", "-x"
    )
    lines = user("diff", first, "latest").stdout.splitlines()
    assert [line for line in lines if "digest" not in line] == [
        *("packages:", "  ~ toy (pypi): 1 -> 2", "image:"),
        *("code:", "  - gone.txt", "  ~ main.py", "  ~ packjob.lock", "  ~ requirements.txt"),
        *("variables:", "  ~ LR: 0.1 -> 0.2", "resources:", "  ~ memory_mib: 4096 -> 1024"),
        *("job:", "  ~ command: python main.py -> python main.py -x"),
    ]
    user("diff", "--exit-code", first, "latest", code=1)
    assert "No difference" in user("diff", "--exit-code", "packjob.lock", "latest").stdout


@pytest.mark.exhaustive
def test_locks_and_images_compare_with_each_other(plain, pool):
    user = plain().write(toy("1"))
    old = user.digest("-o", "old.tar", "--push", name := f"{pool.keys['registry']}/diff:old")
    shutil.copy(user.folder / "packjob.lock", user.folder / "old.lock")
    new = user.write(toy("2")).digest()
    for before in ("old.lock", "old.tar", old, name):
        for after in ("packjob.lock", new):
            assert changes(user, before, after)["packages", "toy (pypi)"] == ("1", "2")


def test_images_with_code_show_the_edited_file(plain):
    user = plain()
    digests = [user.write({"main.py": text}).digest("--with-code") for text in "12"]
    assert changes(user, *digests).keys() == {("image", "digest"), ("code", "main.py")}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.lock", "is not a lock, image or run"),
        ("a.tar", "not a whole OCI archive"),
        ("a.txt", "not valid JSON"),
        ("sha256:" + "0" * 64, "the cache has no image"),
        ("latest", "has no runs yet"),
    ],
)
def test_what_is_none_of_the_three_is_refused(plain, name, message):
    user = plain().write({"a.tar": "text", "a.txt": "text"})
    assert message in user("diff", name, "packjob.lock", code=2).stderr
