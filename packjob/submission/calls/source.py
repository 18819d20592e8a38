"""Build a submission from the project's files and a Python program's calls."""

from dataclasses import replace
from pathlib import Path

from packjob import tokens
from packjob.client import protocol
from packjob.client.protocol import Submission
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.store import leaks, snapshot
from packjob.store.cache import Cache
from packjob.submission.calls.environment import CallerEnvironment
from packjob.submission.job import Built
from packjob.submission.project_source import ProjectSource
from packjob.submission.recording import NewRun
from packjob.submission.target import Target


class CallsSource:
    """The calls become a file of the snapshot, so `retry`, `rerun` and `export` have them too."""

    def __init__(self, project: Project, request: Submission) -> None:
        self._request = request
        self._project = ProjectSource(
            replace(project, left_out=[protocol.FOLDER, *request["left_out"]]),
            adapt=CallerEnvironment(request["caller"], project.folder).spec_for_calls,
        )

    def new_run(self) -> NewRun:
        return self._project.new_run()

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        if tokens.is_in("\n".join(self._request["caller"]["texts"]).encode(errors="replace")):
            leaks.refuse("the run", ["the function or its arguments"], leaks.UNIT_REMEDY)
        built = self._project.build(plan, target, cache)
        archive = Path(self._request["archive"])
        code = snapshot.with_file(built.bundle.code, protocol.ARCHIVE, archive, cache)
        return replace(built, bundle=replace(built.bundle, code=code))
