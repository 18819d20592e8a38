"""Why a unit that is done, and has the right hash, may still not stand for a new one."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from packjob.agent.protocol import EXIT_RECORD, OUTPUTS, attempt_folder
from packjob.build.archives.entries import CA_BUNDLE
from packjob.errors import PackjobError
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.plan import Plan
from packjob.submit.skip_done.mount_changes import Inspector
from packjob.submit.target import Target

_VOUCH = "If you know that it is the same, pass --assume-unchanged"


class Judge:
    """Compares earlier runs with a plan. With `is_vouched`, the user answers for the data."""

    def __init__(
        self, plan: Plan, target: Target, is_vouched: bool, is_dry_run: bool = False
    ) -> None:
        self.is_dry_run = is_dry_run
        self._plan, self._target, self._is_vouched = plan, target, is_vouched
        self._inspector = Inspector(target.transport)

    def stale(self, run: Run, units: list[UnitStatus]) -> dict[str, str]:
        """Give the reason for each of these finished units that does not count, by name."""
        if reason := self._settings(run.record.plan) or self._data(run, units):
            return {unit.name: reason for unit in units}
        reasons = dict(_removed(run, units))
        for unit in () if self._is_vouched else units:
            if _has_touched_outputs(run, unit):
                reasons[unit.name] = f"files were removed from its outputs, or added. {_VOUCH}"
        return reasons

    def _settings(self, then: Plan) -> str | None:
        for key in ("checkpoint", "secrets", "pass_env"):
            if set(getattr(then, key)) != set(getattr(self._plan, key)):
                return f"`{key}` has changed"
        return None

    def _data(self, run: Run, units: list[UnitStatus]) -> str | None:
        if self._is_vouched:
            return None
        for url in self._plan.urls:
            return f"the input {url} may have changed. {_VOUCH}"
        for mount in self._plan.mounts:
            is_data = mount.source != self._plan.cache and mount.target != f"/{CA_BUNDLE}"
            if is_data and (doubt := self._mount(mount.source, run, units)):
                return f"the mount {mount.source} {doubt}. {_VOUCH}"
        return None

    def _mount(self, source: str, run: Run, units: list[UnitStatus]) -> str | None:
        receipt, target = run.record, self._target
        then, now = (
            login and login.location for login in (run.transport.login, target.transport.login)
        )
        if (receipt.site, receipt.scheduler, then) != (target.site.name, target.scheduler, now):
            return "was another site's"
        if target.backend.capabilities.manages_containers:
            return f"cannot be checked on {target.scheduler}"
        # A cluster's Docker engine may stand outside its node, as a mini cluster's does.
        is_indirect = receipt.runtime == "docker" and receipt.scheduler != "local"
        nodes = {None if is_indirect else unit.host for unit in units}
        try:
            if not self._inspector.is_seen_by(source, nodes):
                return f"is not on a shared file system, so {target.transport.name} cannot check it"
            changed = self._inspector.first_change(source, min(_start(run, u) for u in units))
        except PackjobError as error:
            return f"cannot be checked on {target.transport.name} ({error})"
        return changed and f"has changed ({changed})"


def _start(run: Run, unit: UnitStatus) -> float:
    """Give a time of this machine's clock before which the unit has read nothing."""
    if run.record.scheduler == "local" and unit.attempts == 1 and unit.exit_record:
        return unit.exit_record.started
    return datetime.fromisoformat(run.record.created).timestamp()


def _removed(run: Run, units: list[UnitStatus]) -> Iterator[tuple[str, str]]:
    """Yield the units that lack a fetched file, or their whole folder of outputs."""
    by_prefix = {unit.run_unit.prefix: unit for unit in units}
    fetched = FetchManifest(run.path).current(by_prefix)
    for name in (name for name in fetched if not os.path.lexists(run.path / name)):
        unit = by_prefix[prefix := RunLayout.prefix_of(name)]
        # A file that only an earlier attempt had, or that the job itself removed, was set aside.
        asides = [
            run.path / RunLayout.SO_FAR / prefix,
            *unit.run_unit.path.glob(attempt_folder("*")),
        ]
        if not any(os.path.lexists(aside / name.removeprefix(prefix)) for aside in asides):
            yield unit.name, "some of its fetched files have been removed"
    for unit in units if run.is_in_place else ():
        if not all(path.is_dir() for path in _outputs(unit)):
            yield unit.name, "its outputs have been removed"


def _has_touched_outputs(run: Run, unit: UnitStatus) -> bool:
    """A job that works in the run's folder lists no outputs, but writes its exit record last."""
    if not (run.is_in_place and run.backend.capabilities.shares_folder and unit.exit_record):
        return False
    code, record = run.path / RunLayout.CODE, unit.run_unit.path / EXIT_RECORD
    if not record.exists() or not code.exists() or code.stat().st_mtime > unit.exit_record.ended:
        return False  # the run was copied without its dates
    inside = (Path(inner) for top in _outputs(unit) for inner, _, _ in os.walk(top))
    return any(path.stat().st_mtime_ns > record.stat().st_mtime_ns for path in inside)


def _outputs(unit: UnitStatus) -> list[Path]:
    path, repeats = unit.run_unit.path, unit.run_unit.planned.repeat
    tops = [path / f"repeat-{n}" for n in range(repeats)] if repeats > 1 else [path]
    return [top / OUTPUTS for top in tops]
