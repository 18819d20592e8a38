"""How layers reach an HTCondor node that shares no folder with the access point."""

import re

import pytest


@pytest.fixture
def site(pool, request):
    """Gives the words that submit to a node whose cache is the test's own."""
    name = re.sub(r"\W", "", request.node.name)

    def submit(**table):
        own = pool.variant("layers", node_cache=f"/tmp/{name}", htcondor=table, mounts=[])
        return ["submit", "--site", own, "--runtime=isolate", "--wait"]

    submit.ask = lambda script: pool.ask("sh", "-ec", script, name, user="root")
    yield submit
    submit.ask('rm -rf "/tmp/$0" /home/researcher/"$0"')


def transferred_mib(pool, user):
    return float(pool.ask("condor_history", user.unit()["job_id"], "-af", "BytesRecvd")) / 2**20


def test_a_node_fetches_only_the_layers_that_it_lacks(pool, site, plain):
    user = plain()
    assert user(*site(), "echo", "first").stdout == "first\n"
    # Damage that keeps the size and the time, so that a layer which was fetched again would fail.
    chosen = 'cd /home/researcher/.packjob/blobs; f=$(ls "/tmp/$0"/*/layers | head -n 1); '
    site.ask(
        f'{chosen} cp -p "$f" "/tmp/$0/kept"; printf xxxx 1<>"$f"; touch -r "/tmp/$0/kept" "$f"'
    )
    try:
        assert user(*site(), "echo", "second").stdout == "second\n"
    finally:
        site.ask(f'{chosen} cp -p "/tmp/$0/kept" "$f"')
    assert (user.unit()["attempts"], transferred_mib(pool, user) < 2) == (1, True)


@pytest.mark.exhaustive
def test_without_chirp_the_job_starts_again_with_all_layers(pool, site, plain):
    """The job's own exit code is the one that asks for another start."""
    user = plain()
    told = user(*site(submit={"+WantIOProxy": "false"}), "sh", "-c", "echo ran; exit 85", code=1)
    assert (told.stdout, user.unit()["exit_code"]) == ("ran\n", 85)
    assert "set htcondor.transfer_layers to all" in told.stderr
    assert transferred_mib(pool, user) > 50


@pytest.mark.parametrize("has_url", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_large_layers_go_through_the_staging_folder(pool, site, plain, has_url):
    folder = site.ask('echo "/home/researcher/$0"').strip()
    staging = {"folder": folder} | ({"url": f"file://{folder}"} if has_url else {})
    user = plain()
    assert user(*site(staging=staging, transfer_layers="all"), "echo", "ran").stdout == "ran\n"
    staged = site.ask(f"ls {folder}").split()
    submit_file = (user.latest / "submitted/job.sub").read_text()
    assert staged
    assert [each for each in staged if f"blobs/{each}" in submit_file] == []
