"""One run's outputs as another's inputs. On the same site they do not leave it."""

from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.node.protocol import OUTPUTS
from packjob.runs import fetching, folder
from packjob.runs.dispatch import Target
from packjob.runs.results import Results
from packjob.runs.run import Run, host_of
from packjob.schedulers.hosts.host import Host
from packjob.schedulers.hosts.remote import Remote
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.store import snapshot
from packjob.store.cache import Blob, Cache


def inputs(project: Path, plan: Plan, target: Target, cache: Cache) -> dict[str, Blob]:
    found = {}
    for name, path in filter(None, map(paths.loan, plan.inputs)):
        lender = _ended(Run(folder.find(project, name)))
        blob = _borrow(lender, path, target, cache)
        if blob is None and path.startswith(f"{OUTPUTS}/"):  # as it stands in the run's folder
            blob = _borrow(lender, path := path.partition("/")[2], target, cache)
        if blob is None:
            raise InputError(
                f"inputs: run {lender.path.name} has no output {path}. "
                "Write run:RUN/PATH with the path at which that job wrote it."
            )
        found[_key(lender, path)] = blob
    return found


def starting_point(lender: Run, plan: Plan, target: Target, cache: Cache) -> dict[str, Blob]:
    """For --from."""
    names = plan.checkpoint or lender.receipt.plan.checkpoint
    if not names:
        raise InputError(
            "--from: the project names no checkpoint. Add a line like `checkpoint: [ckpt/]` to "
            "packjob.yaml, with the paths at which the job saves."
        )
    if not (found := checkpoint(_ended(lender), names, target, cache)):
        raise InputError(
            f"--from: run {lender.path.name} left nothing at {', '.join(names)}. "
            "Name another run, or mend `checkpoint:`."
        )
    return found


def checkpoint(lender: Run, names: list[str], target: Target, cache: Cache) -> dict[str, Blob]:
    found = {_key(lender, name): _borrow(lender, name, target, cache, True) for name in names}
    return {key: blob for key, blob in found.items() if blob}


def _key(lender: Run, path: str) -> str:
    return f"{paths.RUN_PREFIX}{lender.path.name}/{path}"


def _ended(lender: Run) -> Run:
    if not (state := lender.status().state).is_final:
        raise InputError(
            f"run {lender.path.name} is still {state}, so its files may change. "
            f"Wait for it, or stop it with `packjob cancel {lender.path.name}`."
        )
    return lender


def _borrow(
    lender: Run, path: str, target: Target, cache: Cache, in_any_attempt: bool = False
) -> Blob | None:
    """A link that a killed job left stays a link, which leads nowhere outside the next job."""

    def locate(host: Host, within: str) -> str | None:
        return Results.within(host, within).locate(path, in_any_attempt)

    there, login = lender.site_folder, lender.receipt.login
    if there and login and target.login and login.ssh == target.login.ssh:
        assert isinstance(target.host, Remote)
        if target.host.run(there, ["true"]).code == 0 and (root := locate(target.host, there)):
            progress.say(f"Taking {path} from run {lender.path.name} on {target.host.name}")
            return target.host.adopt(f"{there}/{root}", path)
    elif there and not lender.is_home and locate(lender.site_host, there):
        fetching.fetch(lender, [] if path == "." else [f"/{path}"])
    root = locate(host_of(None), str(lender.path))
    return snapshot.verbatim(cache, lender.path / root, path) if root else None
