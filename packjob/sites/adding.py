"""Work out a new site's file from the flags, a preset and what the cluster reports."""

from dataclasses import dataclass

from packjob.backends.base import Backend
from packjob.backends.cluster_info import Cluster
from packjob.errors import InputError, PackjobError
from packjob.sites import discovery, settings, site_file, summary
from packjob.sites.discovery import SiteInfo
from packjob.sites.preset import Preset, Presets
from packjob.spec.site import SiteFile
from packjob.transport.local import LocalTransport


@dataclass(frozen=True)
class Draft:
    text: str
    info: SiteInfo
    recognised: Preset | None  # if no preset was named, one that is for this cluster


def draft(given: SiteFile, preset_name: str | None) -> Draft:
    if preset_name is None:
        info = discovery.discover(given)
        names = [(given.ssh or "").rpartition("@")[2], *info.names]
        return Draft(
            _text(info, given, None), info, _presets(given).recognise(info.scheduler, names)
        )
    preset = _presets(given).load(preset_name)
    if given.scheduler and preset.keys.scheduler not in (None, given.scheduler):
        raise InputError(
            f"--preset {preset_name} is for {preset.keys.scheduler}, not for {given.scheduler}. "
            "Leave one flag out."
        )
    scheduler = given.scheduler or preset.keys.scheduler
    wanted = given.model_copy(update={"scheduler": scheduler, "setup": preset.keys.setup})
    try:
        info = discovery.discover(wanted)
    except PackjobError as error:
        if scheduler is None:
            raise
        warning = f"the file has only the preset's keys, since {error}"
        info = SiteInfo(scheduler, Cluster(None, None, warnings=[warning]), None, is_known=False)
    return Draft(_text(info, given, preset), info, None)


def _presets(given: SiteFile) -> Presets:
    try:
        return Presets(LocalTransport(), *([Backend.connect(given)] if given.ssh else []))
    except PackjobError:  # querying the cluster reports that it cannot be reached
        return Presets(LocalTransport())


def _text(info: SiteInfo, given: SiteFile, preset: Preset | None) -> str:
    rules = preset.settings(info.login.variables if info.login else {}) if preset else ()
    comments = preset.comments if preset else []
    return site_file.render(summary.lines(info), settings.choose(info, given, rules), comments)
