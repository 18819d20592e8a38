"""Check that a job writes the same files when it runs twice."""

from dataclasses import replace
from pathlib import Path

from packjob import plugins, progress
from packjob.agent.protocol import OUTPUTS
from packjob.checks import files
from packjob.checks.files import Listing
from packjob.checks.verify import Verdict
from packjob.errors import PackjobError
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.project_source import ProjectSource


def compare_outputs(
    verdict: Verdict, project: Project, plan: Plan, runtime: str | None, cache: Cache
) -> Verdict:
    """Run the job twice locally, and add the result to the verdict. The runs are kept."""
    runs = [_run(project, plan, runtime, cache) for _ in range(2)]
    first, second = (_listing(run, plan) for run in runs)
    differences, failures = files.compare(first, second), []
    if differences:
        failures.append(f"the runs {runs[0].name} and {runs[1].name} wrote different outputs")
    elif not first.items:
        failures.append("the job wrote no file, so there was nothing to compare")
    return replace(verdict, outputs=differences, failures=verdict.failures + failures)


def _listing(run: Path, plan: Plan) -> Listing:
    """List the outputs. In a pipeline, each unit's are under its name."""
    if not plan.steps:
        return Listing.of_folder(run / OUTPUTS)
    folders = {unit.name: run / RunLayout.UNITS / unit.name for unit in plan.units}
    whole = Listing()
    for name, folder in folders.items():
        own = Listing.of_folder(folder / OUTPUTS).items
        whole.items.update((f"{name}/{path}", item) for path, item in own.items())
    return whole


def _run(project: Project, plan: Plan, runtime: str | None, cache: Cache) -> Path:
    source = ProjectSource(project, reuses=False)
    request = SubmitRequest(plan, Site(), source, source.new_run(), plugins.LOCAL, runtime)
    with pipeline.prepare(request, cache) as submission:
        progress.say(f"Running the job as {request.run.name}")
        claimed = pipeline.claim(request, submission)
    run = Run(Path(claimed.run(False, True)))
    if any(unit.state != "done" for unit in run.status()):
        raise PackjobError(f"not verified: the job failed. See `packjob logs {run.path.name}`.")
    return run.path
