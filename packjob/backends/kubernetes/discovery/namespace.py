"""Collect what a namespace and its cluster offer. The user may be denied much of it."""

from collections.abc import Iterator

from packjob.backends.cluster_info import Cluster, Queue, Setting
from packjob.backends.kubernetes import access
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object, objects_in
from packjob.backends.kubernetes.config import SiteTable
from packjob.backends.kubernetes.discovery import claims, nodes
from packjob.backends.kubernetes.status import machines
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.errors import PackjobError
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport

MAX_NAMED = 12

_NO_REGISTRY = (
    "Jobs need a registry that you can push to and the nodes can pull from. Set it as `registry:` "
    "in the site's file."
)


def discover(transport: Transport, given: SiteFile) -> Cluster:
    assert isinstance(transport, VolumeTransport)
    kubectl = transport.kubectl
    try:
        return _discover(kubectl, given)
    except (ValueError, LookupError, TypeError) as error:
        raise PackjobError(
            f"the output of {kubectl.name} cannot be read: {error!r}. "
            f"Check that {kubectl.hint('version')} shows a Kubernetes server."
        ) from None


def _discover(kubectl: Kubectl, given: SiteFile) -> Cluster:
    own, table = kubectl.namespace, given.table(SiteTable)
    version, missing = access.version(kubectl), access.check_rights(kubectl)
    access.check_namespace(kubectl)
    claim = claims.choose(_claims(kubectl), table.claim, kubectl)
    listed = machines.list_nodes(kubectl, table.gpu_resource, table.gpu_label)
    seen = nodes.with_gpu_keys(listed or [], table)
    queues = _names(_if_allowed(kubectl, "localqueues.kueue.x-k8s.io"))
    warnings = [f"{right} {access.REMEDY}" for right in missing]
    if not given.registry:
        warnings.append(_NO_REGISTRY)
    place = {"kubeconfig": own.kubeconfig, "context": own.context, "namespace": own.name}
    return Cluster(
        version=version,
        machines=None if listed is None else [node.machine() for node in seen],
        queues=[Queue(name, name == "default", None) for name in queues],
        processor=nodes.processor(seen),
        settings=[
            *(Setting(f"kubernetes.{key}", value, "") for key, value in place.items() if value),
            *claim.settings,
            *nodes.settings(seen, table),
            *_suggestions(kubectl, queues),
        ],
        flag_values={"context": own.context, "namespace": own.name, "claim": claim.name},
        warnings=[*warnings, *claim.warnings],
    )


def _claims(kubectl: Kubectl) -> list[claims.VolumeClaim] | None:
    try:
        return list(map(claims.VolumeClaim.parse, kubectl.get("persistentvolumeclaims")))
    except ForbiddenError:
        return None


def _suggestions(kubectl: Kubectl, queues: list[str]) -> Iterator[Setting]:
    def suggest(key: str, value: object, reason: str, names: list[str]) -> Setting:
        others = f" There are: {', '.join(names[:MAX_NAMED])}." if len(names) > 1 else ""
        return Setting(key, value, reason + others, is_suggestion=True)

    yield suggest("registry", "registry.example.org/you", "Where the nodes pull images from.", [])
    if queues:
        yield suggest("queue", queues[0], "Kueue's LocalQueue for jobs that name none.", queues)
    ranked = sorted(_if_allowed(kubectl, "priorityclasses"), key=lambda each: each["value"])
    if classes := [name for name in _names(ranked) if not name.startswith("system-")]:
        yield suggest("kubernetes.priority_class", classes[0], "The pods' priority.", classes)
    # By name only, so that no secret's content comes into this process.
    only_logins = "--field-selector=type=kubernetes.io/dockerconfigjson"
    listing = kubectl.call("get", "secrets", only_logins, "--output=name").stdout
    if secrets := [line.partition("/")[2] for line in listing.split()]:
        reason = "The nodes' login to the registry, if it needs one."
        yield suggest("kubernetes.pull_secrets", secrets[:1], reason, secrets)


def _if_allowed(kubectl: Kubectl, kind: str) -> list[Object]:
    """List objects of a kind that the cluster may lack or deny to its users."""
    reply = kubectl.call("get", kind, "--output=json")
    return [] if reply.code else objects_in(reply.stdout)


def _names(objects: list[Object]) -> list[str]:
    return [each["metadata"]["name"] for each in objects]
