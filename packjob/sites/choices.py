"""The keys that a site's file gets. What is only a guess is offered, and not set."""

from collections.abc import Iterator

from packjob import platforms
from packjob.backends.cluster_info import Setting
from packjob.errors import PackjobError
from packjob.sites.discovery import BIDDING, Discovery
from packjob.sites.login import LoginNode
from packjob.spec.site import SiteFile

_UNTYPED = "GPU"  # the name of one that has none


def settings(found: Discovery, given: SiteFile) -> list[Setting]:
    """Of two for one key, the earlier counts."""
    chosen, login = dict[str, Setting](), found.login
    processor = found.cluster.processor or (login.processor if login else platforms.DEFAULT)
    for each in (
        Setting("scheduler", found.scheduler, ""),
        *_given(given),
        *_platform(processor),
        *([_store(found, login)] if login else []),
        *found.cluster.settings,
        *(_offers(found, login) if login else []),
    ):
        chosen.setdefault(each.key, each)
    return list(chosen.values())


def _given(given: SiteFile) -> Iterator[Setting]:
    for key in ("ssh", "ssh_options", "registry"):
        if value := getattr(given, key):
            yield Setting(key, value, "")


def _platform(processor: str) -> Iterator[Setting]:
    try:
        platform = platforms.parse(processor)
    except ValueError:
        raise PackjobError(
            f"the cluster's processors are {processor}, and packjob builds images only for "
            f"{' and '.join(platforms.PLATFORMS)}. If it has such nodes too, write the site's file "
            "as docs/sites.md shows."
        ) from None
    if platform != platforms.DEFAULT:
        yield Setting("platform", platform, f"The cluster's processors are {processor}.")


def _store(found: Discovery, login: LoginNode) -> Setting:
    """HTCondor carries files to its nodes. The others' nodes read the store."""
    roomy = _roomy_folder(login)
    if roomy and found.scheduler != "htcondor" and not login.is_shared(login.home):
        reason = "The nodes have to see packjob's folder, and your home is on a local disk."
        return Setting("store", f"{roomy}/packjob", reason)
    reason = "packjob's folder on the cluster, for images and runs. Move it if home is small."
    return Setting("store", f"{roomy}/packjob" if roomy else "~/.packjob", reason, is_offer=True)


def _roomy_folder(login: LoginNode) -> str | None:
    others = (folder for folder in login.own_folders if folder != login.home)
    return next(filter(login.is_shared, others), None)


def _offers(found: Discovery, login: LoginNode) -> Iterator[Setting]:
    def offer(key: str, value: object, reason: str) -> Setting:
        return Setting(key, value, reason, is_offer=True)

    if found.scheduler == "htcondor" and BIDDING in login.programs:
        yield offer("submit_command", f"{BIDDING} 25", "The site takes bids. Choose yours.")
    for queue in sorted(found.cluster.queues, key=lambda queue: not queue.has_gpus)[:1]:
        yield offer("queue", queue.name, "The queue of jobs that name none.")
    yield offer("account", "my-group", "The account that jobs are charged to.")
    # Never set, since a type with no facts is taken to meet every request.
    if found.scheduler != "htcondor" and (names := sorted(found.gpus.keys() - {_UNTYPED})):
        reason = (
            "With the facts of every type, a job gets only GPUs that fit it. `packjob site check "
            "NAME --gpus 1 --gpu-type TYPE` reads them on a node."
        )
        facts = ("capability", "memory", "driver")
        yield offer("gpu_types", {name: dict.fromkeys(facts, "FILL_IN") for name in names}, reason)
    if folders := list(login.shared_folders)[:3]:
        reason = "A job sees none of the cluster's folders but those that are mounted."
        yield offer("mounts", [f"{folder}:ro" for folder in folders], reason)
