"""Mix what two runs were told: variables, command, resources, mounts and inputs."""

from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from typing import Any

from packjob.checks.bisect import commands
from packjob.checks.bisect.ends import Difference, End
from packjob.checks.bisect.variables import Template, Variables
from packjob.checks.diff import Change
from packjob.spec.backend_config import BackendOptions
from packjob.spec.plan import Plan
from packjob.spec.units import Unit
from packjob.store.cache import Blob


class Settings:
    def __init__(self, good: End, bad: End) -> None:
        self._good, self._bad = good, bad
        before, after = good.unit, bad.unit
        self._variables = Variables(before.vars, after.vars)
        self._command = commands.Command(before.command, after.command, self._variables)
        self._env_templates: dict[str, Template] = {
            name: template
            for name in before.env.keys() & after.env.keys()
            if (template := self._variables.template(before.env[name], after.env[name], name))
        }
        env = _changes("variables", before.env, after.env)
        self._env = [each for each in env if each[0].name not in self._env_templates]
        self._resources = _changes("resources", vars(before.resources), vars(after.resources))
        self._inputs = _changes("inputs", good.inputs, bad.inputs, lambda blob: blob.sha256)
        self._whole = {
            name: (Change("job", name, old or None, new or None),)
            for (name, old), (_, new) in zip(_indivisible(good), _indivisible(bad), strict=True)
            if old != new
        }
        self.differences: list[Difference] = [
            *self._variables.differences,
            *self._env,
            *self._command.differences,
            *self._inputs,
            *self._resources,
            *self._whole.values(),
        ]

    def plan(self, applied: Set[Difference]) -> Plan:
        """Return a plan that keeps no outputs but the metrics, and that is not retried."""
        good, bad = self._good, self._bad

        def end(name: str) -> End:
            return bad if self._whole.get(name) in applied else good

        values = self._variables.values(applied)
        env = _mixed(good.unit.env, bad.unit.env, self._env, applied)
        env |= {name: template.filled(values) for name, template in self._env_templates.items()}
        asked = _mixed(
            vars(good.unit.resources), vars(bad.unit.resources), self._resources, applied
        )
        own = sorted(env.keys() & {*good.unit.own.env, *bad.unit.own.env})
        unit = replace(
            good.unit,
            name=bad.plan.name,
            command=self._command.mixed(applied, values),
            env=env,
            vars=values,
            resources=replace(good.unit.resources, **asked),
            roles=end("roles").unit.roles,
            options=end("scheduler settings").unit.options,
            repeat=end("repeat").unit.repeat,
            own=replace(end("scheduler settings").unit.own, env=own, resources=[]),
        )
        mounts, urls = end("mounts").plan, end("urls").plan.urls
        return replace(
            bad.plan,
            units=[unit],
            inputs=[*self.inputs(applied), *urls],
            pinned=[*good.plan.pinned, *bad.plan.pinned],
            outputs=[],
            retries=0,
            swept=[],
            mounts=mounts.mounts,
            own_mounts=mounts.own_mounts,
            secrets=sorted({*good.plan.secrets, *bad.plan.secrets}),
            metrics=good.plan.metrics | bad.plan.metrics,
            environments=bad.plan.environments | good.plan.environments,
        )

    def inputs(self, applied: Set[Difference]) -> dict[str, Blob]:
        return _mixed(self._good.inputs, self._bad.inputs, self._inputs, applied)


def _indivisible(end: End) -> Iterator[tuple[str, str]]:
    """Describe the settings that a mixture takes whole from one of the runs."""
    unit = end.unit
    yield "mounts", ", ".join(map(str, end.plan.mounts))
    yield "urls", ", ".join(end.plan.urls)
    yield "repeat", str(unit.repeat)
    yield "roles", repr(unit.roles) if unit.roles else ""
    yield "scheduler settings", ", ".join(_scheduler_settings(unit))


def _scheduler_settings(unit: Unit) -> Iterator[str]:
    for options in unit.options.values():
        summary = options.summary() if isinstance(options, BackendOptions) else {}
        yield from (f"{name}: {value}" for name, value in summary.items() if value)


def _changes(
    section: str, before: dict[str, Any], after: dict[str, Any], text: Callable[[Any], str] = str
) -> list[Difference]:
    def shown(value: object) -> str | None:
        return None if value is None else text(value)

    return [
        (Change(section, name, shown(before.get(name)), shown(after.get(name))),)
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def _mixed(
    before: dict[str, Any], after: dict[str, Any], known: list[Difference], applied: Set[Difference]
) -> dict[str, Any]:
    new = {difference[0].name for difference in known if difference in applied}
    kept = {name: value for name, value in before.items() if name not in new}
    return kept | {name: value for name, value in after.items() if name in new}
