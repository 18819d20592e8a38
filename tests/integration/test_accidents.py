"""Whatever happens to a run, and in any order, nothing is lost and nothing else is touched."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.integration.user import until

JOB = Path(__file__).with_name("steered.py").read_text()
PLACES = 6  # that the job writes each token to
ENDED = ("done", "failed", "cancelled", "lost")


def contents(folder):
    paths = (path for path in folder.rglob("*") if not {"packjob-runs", ".git"} & {*path.parts})
    return {str(p.relative_to(folder)): p.read_bytes() for p in paths if p.is_file()}


class Life(RuleBasedStateMachine):
    """One run of the local scheduler, in a project that has a mount and a link to a neighbour."""

    def __init__(self, user, top):
        super().__init__()
        self.top, self.control = top, top / "control"
        self.user = user.at(shutil.copytree(user.folder, top / "project"))
        self.names, self.tokens, self.state = itertools.count(), [], "new"
        for name in ("control", "mounted", "neighbour"):
            (top / name).mkdir()
        for name in ("mounted", "neighbour"):
            (top / name / "only-copy").write_text(name)
            (self.user.folder / name).symlink_to(top / name)

    @initialize(retries=st.sampled_from([0, 1]))
    def submit(self, retries):
        keys = (self.user.folder / "packjob.yaml").read_text()
        mounts = f"mounts: ['{self.control}:/control', '{self.top}/mounted']"
        files = {"packjob.yaml": f"{keys}\n{mounts}", "main.py": JOB, "data/in": "first"}
        self.user.write(files)
        self.git("init", "-q")
        self.git("add", ".")
        self.user("submit", "--scheduler=local", f"--retries={retries}")
        self.user.write({"data/in": "edited"})  # so the cache has the input's only copy
        self.outside, self.retries = self.others(), retries
        self.await_start()

    @precondition(lambda self: self.state == "running")
    @rule()
    def write(self):
        self.tokens.append(token := f"t{next(self.names):03}")
        self.order(f"write {token}")

    @precondition(lambda self: self.state == "running")
    @rule(number=st.sampled_from([signal.SIGTERM, signal.SIGKILL]))
    def evict_or_kill(self, number):
        self.write()
        os.kill(int(self.user.unit()["job_id"]), number)
        self.await_end("lost" if number == signal.SIGKILL else "failed")

    @precondition(lambda self: self.state == "running")
    @rule()
    def crash(self):
        self.write()
        self.order("exit 1")
        if self.failures < self.retries:
            self.await_start(self.failures + 1)
        else:
            self.await_end("failed")

    @precondition(lambda self: self.state in ENDED)
    @rule()
    def retry(self):
        self.user("retry")
        self.await_start()

    @rule()
    def fetch(self):
        self.user("fetch")
        found = self.kept(lambda path: "outputs" in path.parts and "scratch" not in path.parts)
        assert self.state == "running" or found >= self.written()

    @rule()
    def gc(self):
        self.user.at(self.top)("gc", "--all")

    @rule()
    def move(self):
        self.user = self.user.at(self.user.folder.rename(self.top / f"moved-{next(self.names)}"))

    @rule()
    def clean(self):
        self.git("clean", "-qfdx")

    @invariant()
    def every_byte_is_reachable(self):
        assert self.kept(lambda _: True) >= self.written()

    @invariant()
    def nothing_else_has_changed(self):
        assert self.others() == self.outside
        assert len(list(self.top.iterdir())) == 4

    def teardown(self):
        if self.state == "running":
            assert self.user.unit()["state"] == "running"
            self.order("exit 0")
            self.await_end("done")
            self.fetch()

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.user.folder, check=True)

    def order(self, text):
        (draft := self.control / ".order").write_text(text)
        draft.rename(self.control / "order")
        until(lambda: not (self.control / "order").exists())

    def await_start(self, failures=0):
        """Each attempt has the first one's input, and all that was saved as a checkpoint."""
        until((note := self.control / "started").exists)
        assert note.read_text().split() == ["first", *self.tokens]
        note.unlink()
        self.state, self.failures = "running", failures

    def await_end(self, state):
        self.state = until(lambda: (now := self.user.unit()["state"]) in ENDED and now)
        assert self.state == state

    def written(self):
        return {f"<{token} {place}>" for token in self.tokens for place in range(PLACES)}

    def kept(self, counts):
        paths = filter(Path.is_file, (self.user.folder / "packjob-runs").glob("2*/**/*"))
        texts = (path.read_text(errors="replace") for path in filter(counts, paths))
        return {token for text in texts for token in re.findall(r"<t\d+ \d>", text)}

    def others(self):
        return [*map(contents, (self.user.folder, self.top / "mounted", self.top / "neighbour"))]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("lives", [3, pytest.param(30, marks=pytest.mark.exhaustive)])
def test_no_order_of_accidents_loses_a_byte_or_changes_another_file(plain, tmp_path, lives):
    user = plain("inputs: data\ncheckpoint: ckpt")
    cache = Path(user.env["PACKJOB_CACHE"])
    shutil.copytree(cache / "blobs", tmp_path / "cache/blobs", copy_function=os.link)
    user = user.setting(PACKJOB_CACHE=tmp_path / "cache")  # since gc would empty the shared one
    run_state_machine_as_test(
        lambda: Life(user, Path(tempfile.mkdtemp(dir=tmp_path))),
        settings=settings(
            max_examples=lives,
            stateful_step_count=14,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
