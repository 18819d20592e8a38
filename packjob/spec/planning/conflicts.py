"""Refuse inputs and mounts that would overlap each other or the job's own files."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from packjob.errors import InputError
from packjob.spec import hub_paths, paths
from packjob.spec.paths import Mount

_JOB_FOLDERS = ("/packjob", "/packjob-submitted")


def check_inputs(inputs: Sequence[str], where: str) -> None:
    check_places({path: paths.place(path) for path in inputs}, where)


def check_places(places: Mapping[str, str], where: str) -> None:
    """Check a map from input to destination.

    Project paths may overlap, and so may those of a repository: their files are the same.
    """
    by_place = {PurePosixPath(place): path for path, place in places.items()}
    for path, place in ((path, PurePosixPath(text)) for path, text in places.items()):
        for shared in filter(by_place.__contains__, [place, *place.parents][:-1]):
            other = by_place[shared]
            if _origin(other) != _origin(path):
                remedy = "list a link to it that has another name"
                if paths.step_input(path) and paths.step_input(other):
                    remedy = "have one step write it under another name"
                raise InputError(
                    f"{where}: {path} and {other} would both be at {shared} in the working "
                    f"folder. Take one out, or {remedy}."
                )


def _origin(path: str) -> object:
    if on_hub := hub_paths.of(path):
        return on_hub.version
    if from_step := paths.step_input(path):
        return from_step[0]
    return None if paths.is_in_project(path) else path


def check_mounts(mounts: Sequence[Mount]) -> None:
    for mount in mounts:
        if any(map(PurePosixPath(mount.target).is_relative_to, _JOB_FOLDERS)):
            raise InputError(
                f"the mount {mount} lies in the job's own folders, which are cleared between "
                "attempts and differ between runtimes. Give it a target such as /data; a link in "
                "the project may point there."
            )
