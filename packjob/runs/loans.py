"""One run's outputs as another's inputs. On the same site they do not leave it."""

from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.node.protocol import OUTPUTS
from packjob.runs import fetching, folder
from packjob.runs.jobfiles import JobFiles
from packjob.runs.member import Member
from packjob.runs.run import Run
from packjob.runs.target import Target
from packjob.schedulers.hosts.host import Host
from packjob.schedulers.hosts.logins import host_of
from packjob.schedulers.hosts.remote import Remote
from packjob.schedulers.scheduler import UNITS
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.store import input_archives
from packjob.store.cache import Blob, Cache


def inputs(project: Path, plan: Plan, target: Target, cache: Cache) -> dict[str, Blob]:
    found = {}
    for name, path in filter(None, map(paths.loan, plan.inputs)):
        lender, path = _named(Run(folder.find(project, name)), path)
        (unit,) = _ended(lender)
        blob = _borrow(lender, unit, path, target, cache)
        if blob is None and path.startswith(f"{OUTPUTS}/"):  # as it stands in the run's folder
            blob = _borrow(lender, unit, path := path.partition("/")[2], target, cache)
        if blob is None:
            raise InputError(
                f"inputs: run {lender.path.name} has no output {path}. "
                "Write run:RUN/PATH with the path at which that job wrote it."
            )
        found[_key(lender, path)] = blob
    return found


def starting_points(
    lender: Run, plan: Plan, target: Target, cache: Cache
) -> dict[str, dict[str, Blob]]:
    """For --from, by unit. Each goes on from its namesake, or all from a run's only unit."""
    names = plan.checkpoint or lender.receipt.plan.checkpoint
    if not names:
        raise InputError(
            "--from: the project names no checkpoint. Add a line like `checkpoint: [ckpt/]` to "
            "packjob.yaml, with the paths at which the job saves."
        )
    own, found = {unit.name for unit in plan.units}, {}
    is_lone = len(lender.members) + len(lender.receipt.skipped) == 1
    for run, names_here in lender.with_skipped():
        for unit in _ended(run):
            is_wanted = is_lone or names_here[unit.name] in own
            if is_wanted and (saved := checkpoint(run, unit, names, target, cache)):
                found[names_here[unit.name]] = saved
    if not found:
        whose = "" if is_lone else " for a unit of this name"
        raise InputError(
            f"--from: run {lender.path.name} left nothing at {', '.join(names)}{whose}. "
            "Name another run, or mend `checkpoint:`."
        )
    if is_lone:
        return dict.fromkeys(own, *found.values())
    if fresh := len(own - found.keys()):
        progress.say(
            f"Run {lender.path.name} has no checkpoint for {progress.counted(fresh, 'unit')}."
        )
    return found


def checkpoint(
    lender: Run, unit: Member, names: list[str], target: Target, cache: Cache
) -> dict[str, Blob]:
    found = {_key(lender, name): _borrow(lender, unit, name, target, cache, True) for name in names}
    return {key: blob for key, blob in found.items() if blob}


def _named(lender: Run, path: str) -> tuple[Run, str]:
    """The unit with which a path into a sweep starts, and the rest of the path."""
    name, _, inner = path.removeprefix(f"{UNITS}/").partition("/")
    has_named_units = lender.receipt.plan.swept or lender.is_sweep
    for run, names_here in lender.with_skipped() if has_named_units else ():
        for there in (there for there, here in names_here.items() if here == name):
            return run.narrowed([there]), inner or "."
    if lender.is_sweep or lender.receipt.skipped:
        raise InputError(
            f"inputs: run {lender.path.name} has several units. "
            f"Name one, as in run:{lender.path.name}/{lender.members[0].name}/PATH."
        )
    return lender, path


def _key(lender: Run, path: str) -> str:
    return f"{paths.RUN_PREFIX}{lender.path.name}/{path}"


def _ended(lender: Run) -> list[Member]:
    for unit in (unit for unit in lender.status() if not unit.state.is_final):
        raise InputError(
            f"run {lender.path.name} is still {unit.state}, so its files may change. "
            f"Wait for it, or stop it with `packjob cancel {lender.path.name}`."
        )
    return lender.members


def _borrow(
    lender: Run, unit: Member, path: str, target: Target, cache: Cache, in_any_attempt: bool = False
) -> Blob | None:
    """A link that a killed job left stays a link, which leads nowhere outside the next job."""

    def locate(host: Host, within: str) -> str | None:
        return JobFiles.within(host, within).locate(unit, path, in_any_attempt)

    there, login = lender.site_folder, lender.receipt.login
    if there and login and target.login and login.place == target.login.place:
        assert isinstance(target.host, Remote)
        if target.host.run(there, ["true"]).code == 0 and (root := locate(target.host, there)):
            progress.say(f"Taking {path} from run {lender.path.name} on {target.host.name}")
            return target.host.adopt(f"{there}/{root}", path)
    elif there and not lender.is_home(unit) and locate(lender.site_host, there):
        fetching.fetch(lender.narrowed([unit.name]), [] if path == "." else [f"/{path}"])
    root = locate(host_of(None), str(lender.path))
    return input_archives.verbatim(cache, lender.path / root, path) if root else None
