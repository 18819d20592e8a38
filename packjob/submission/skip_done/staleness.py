"""Decide whether a finished unit with the right hash has to run again all the same."""

from datetime import datetime

from packjob import plugins
from packjob.build.archives.entries import CA_BUNDLE
from packjob.errors import PackjobError
from packjob.runs.output_changes import OutputChanges
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.paths import Mount
from packjob.spec.plan import Plan
from packjob.submission.skip_done.mount_changes import MountChecker
from packjob.submission.target import Target

_OVERRIDE = "If you know that it is the same, pass --assume-unchanged"


class StalenessCheck:
    """Compares earlier runs with a plan. With `assume_unchanged`, data is not checked."""

    def __init__(
        self, plan: Plan, target: Target, assume_unchanged: bool, is_dry_run: bool = False
    ) -> None:
        self.is_dry_run = is_dry_run
        self._plan, self._target, self._assume_unchanged = plan, target, assume_unchanged
        self._mounts = MountChecker(target.transport)

    def stale(self, run: Run, units: list[UnitStatus]) -> dict[str, str]:
        """Return the reason for each of these finished units that cannot be reused, by name."""
        if reason := self._settings(run.record.plan) or self._data(run, units):
            return {unit.name: reason for unit in units}
        return OutputChanges(run).of_units(units, self._assume_unchanged, f". {_OVERRIDE}")

    def _settings(self, then: Plan) -> str | None:
        for key in ("checkpoint", "secrets", "pass_env"):
            if set(getattr(then, key)) != set(getattr(self._plan, key)):
                return f"`{key}` has changed"
        return None

    def _data(self, run: Run, units: list[UnitStatus]) -> str | None:
        if self._assume_unchanged:
            return None
        for url in self._plan.urls:
            return f"the input {url} may have changed. {_OVERRIDE}"
        for mount in data_mounts(self._plan):
            if problem := self._mount(mount.source, run, units):
                return f"the mount {mount.source} {problem}. {_OVERRIDE}"
        return None

    def _mount(self, source: str, run: Run, units: list[UnitStatus]) -> str | None:
        record, target = run.record, self._target
        then, now = (
            login and login.location for login in (run.transport.login, target.transport.login)
        )
        if (record.site, record.scheduler, then) != (target.site.name, target.scheduler, now):
            return "was on another site"
        if target.backend.capabilities.manages_containers:
            return f"cannot be checked on {target.scheduler}"
        # A cluster's Docker engine may run outside its node, as a mini cluster's does.
        is_indirect = record.runtime == "docker" and record.scheduler != plugins.LOCAL
        nodes = {None if is_indirect else unit.host for unit in units}
        try:
            if not self._mounts.is_seen_by(source, nodes):
                return f"is not on a shared file system, so {target.transport.name} cannot check it"
            changed = self._mounts.first_change(source, min(_start(run, u) for u in units))
        except PackjobError as error:
            return f"cannot be checked on {target.transport.name} ({error})"
        return changed and f"has changed ({changed})"


def _start(run: Run, unit: UnitStatus) -> float:
    """Return a time of this machine's clock before which the unit has read nothing."""
    if run.record.is_local and unit.attempts == 1 and unit.exit_record:
        return unit.exit_record.started
    return datetime.fromisoformat(run.record.created).timestamp()


def data_mounts(plan: Plan) -> list[Mount]:
    """Return the mounts, except the site's download cache and its certificates."""
    return [m for m in plan.mounts if m.source != plan.cache and m.target != f"/{CA_BUNDLE}"]
