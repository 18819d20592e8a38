"""Choose the keys for a new site file. A guess is only suggested, as a comment."""

from collections.abc import Iterable, Iterator

from packjob import platforms
from packjob.backends import registry
from packjob.backends.cluster_info import Setting
from packjob.backends.inventory import UNNAMED
from packjob.errors import PackjobError
from packjob.sites.discovery import SiteInfo, by_backend
from packjob.sites.login_node import LoginNode
from packjob.spec.site import SiteFile


def choose(found: SiteInfo, given: SiteFile, preset: Iterable[Setting] = ()) -> list[Setting]:
    """Return the settings. If two have the same key, the earlier one wins."""
    chosen, login, preset = dict[str, Setting](), found.login, list(preset)
    is_cluster = login is not None and by_backend()[found.scheduler].has_scheduler
    processor = found.cluster.processor or (login.processor if login else platforms.DEFAULT)
    for each in (
        Setting("scheduler", found.scheduler, ""),
        *_given(given),
        *([] if found.is_known else _flagged(found, given)),
        *(rule for rule in preset if not rule.is_suggestion),
        *_platform(processor),
        *(setting for setting in found.cluster.settings if not setting.is_suggestion),
        *(rule for rule in preset if rule.is_suggestion),
        *([_store(found, login)] if login and is_cluster else []),
        *found.cluster.settings,
        *(_suggestions(found, login) if login and is_cluster else []),
    ):
        chosen.setdefault(each.key, each)
    return [setting for setting in chosen.values() if setting.value is not None]


def _given(given: SiteFile) -> Iterator[Setting]:
    for key in ("ssh", "ssh_options", "registry"):
        if value := getattr(given, key):
            yield Setting(key, value, "")


def _flagged(found: SiteInfo, given: SiteFile) -> Iterator[Setting]:
    """Yield the keys that a backend's own flags set. Its discovery would have passed them on."""
    for key in by_backend()[found.scheduler].flags:
        if value := getattr(getattr(given, found.scheduler), key):
            yield Setting(f"{found.scheduler}.{key}", value, "")


def _platform(processor: str) -> Iterator[Setting]:
    try:
        platform = platforms.parse(processor)
    except ValueError:
        raise PackjobError(
            f"the cluster's processors are {processor}, and packjob builds images only for "
            f"{' and '.join(platforms.PLATFORMS)}. If it has such nodes too, write the site's file "
            "as docs/reference/site-file.md shows."
        ) from None
    if platform != platforms.DEFAULT:
        yield Setting("platform", platform, f"The cluster's processors are {processor}.")


def _store(found: SiteInfo, login: LoginNode) -> Setting:
    """Move the store off a local home disk if the nodes have to read it."""
    shared = _shared_folder(login)
    is_read_by_nodes = registry.load(found.scheduler).capabilities.shares_folder
    if shared and is_read_by_nodes and not login.is_shared(login.home):
        reason = "The nodes have to see packjob's folder, and your home is on a local disk."
        return Setting("store", f"{shared}/packjob", reason)
    reason = "packjob's folder on the cluster, for images and runs. Move it if home is small."
    return Setting(
        "store", f"{shared}/packjob" if shared else "~/.packjob", reason, is_suggestion=True
    )


def _shared_folder(login: LoginNode) -> str | None:
    others = (folder for folder in login.own_folders if folder != login.home)
    return next(filter(login.is_shared, others), None)


def _suggestions(found: SiteInfo, login: LoginNode) -> Iterator[Setting]:
    def suggest(key: str, value: object, reason: str) -> Setting:
        return Setting(key, value, reason, is_suggestion=True)

    for queue in sorted(found.cluster.queues, key=lambda queue: not queue.has_gpus)[:1]:
        yield suggest("queue", queue.name, "The queue of jobs that name none.")
    yield suggest("account", "my-group", "The account that jobs are charged to.")
    # Never set, since a type with no facts is taken to meet every request.
    if not found.cluster.describes_gpus and (names := sorted(found.gpus.keys() - {UNNAMED})):
        reason = (
            "With the facts of every type, a job gets only GPUs that fit it. `packjob site check "
            "NAME --gpus 1 --gpu-type TYPE` reads them on a node."
        )
        facts = ("capability", "memory", "driver")
        yield suggest(
            "gpu_types", {name: dict.fromkeys(facts, "FILL_IN") for name in names}, reason
        )
    if folders := list(login.shared_folders)[:3]:
        reason = "A job sees none of the cluster's folders but those that are mounted."
        yield suggest("mounts", [f"{folder}:ro" for folder in folders], reason)
