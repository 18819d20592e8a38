"""Put steps in an order in which each follows those that it waits for."""

from collections.abc import Callable, Mapping

from packjob.errors import InputError, suggestion
from packjob.spec.steps.step import Step

# Takes a step's name and one of its keys, and returns that key's place in the file.
Place = Callable[[str, str], str]


def in_order(steps: Mapping[str, Step], place: Place) -> list[str]:
    """Return the names, in the file's order as far as possible. Refuse what cannot be ordered."""
    for step in steps.values():
        _check_names(step, steps, place)
    ordered: dict[str, None] = {}

    def add(name: str, waiting: list[str]) -> None:
        if name in waiting:
            cycle, last = [*waiting[waiting.index(name) :], name], steps[waiting[-1]]
            raise InputError(
                f"{place(last.name, 'inputs' if name in last.paths else 'after')}: the steps form "
                f"a cycle: {' needs '.join(cycle)}. Remove one of these links."
            )
        if name not in ordered:
            for earlier in steps[name].earlier:
                add(earlier, [*waiting, name])
            ordered[name] = None

    for name in steps:
        add(name, [])
    return list(ordered)


def _check_names(step: Step, steps: Mapping[str, Step], place: Place) -> None:
    chosen = [step.best.step] if step.best else []
    for key, names in (("inputs", step.paths), ("after", step.after), ("best", chosen)):
        for name in (name for name in names if name not in steps):
            raise InputError(
                f'{place(step.name, key)}: there is no step "{name}". {suggestion(name, steps)}'
            )
    for name in (name for name in chosen if name not in step.paths):
        raise InputError(
            f"{place(step.name, 'best')}: {step.name} takes no file from {name}. "
            f"Add the winner's file to its `inputs`, as step:{name}/PATH."
        )
