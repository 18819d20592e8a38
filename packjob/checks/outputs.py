"""Check that a job writes the same files when it runs twice."""

from dataclasses import replace
from pathlib import Path

from packjob import plugins, progress
from packjob.agent.protocol import OUTPUTS
from packjob.checks import files
from packjob.checks.files import Listing
from packjob.checks.verify import Verdict
from packjob.errors import PackjobError
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submit import pipeline
from packjob.submit.pipeline import SubmitRequest
from packjob.submit.project_source import ProjectSource


def compare_outputs(
    verdict: Verdict, project: Project, plan: Plan, runtime: str | None, cache: Cache
) -> Verdict:
    """Run the job twice locally, and add the result to the verdict. The runs are kept."""
    runs = [_run(project, plan, runtime, cache) for _ in range(2)]
    first, second = (Listing.of_folder(run / OUTPUTS) for run in runs)
    differences, failures = files.compare(first, second), []
    if differences:
        failures.append(f"the runs {runs[0].name} and {runs[1].name} wrote different outputs")
    elif not first.items:
        failures.append("the job wrote no file, so there was nothing to compare")
    return replace(verdict, outputs=differences, failures=verdict.failures + failures)


def _run(project: Project, plan: Plan, runtime: str | None, cache: Cache) -> Path:
    source = ProjectSource(project)
    request = SubmitRequest(plan, Site(), source, source.new_run(), plugins.LOCAL, runtime)
    with pipeline.prepare(request, cache) as submission:
        progress.say(f"Running the job as {request.run.name}")
        claimed = pipeline.claim(request, submission)
    run = Run(Path(claimed.run(False, True)))
    if any(unit.state != "done" for unit in run.status()):
        raise PackjobError(f"not verified: the job failed. See `packjob logs {run.path.name}`.")
    return run.path
