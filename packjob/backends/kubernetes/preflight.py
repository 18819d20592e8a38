"""Find out what the cluster would refuse, before any object is created."""

from collections.abc import Iterable
from contextlib import suppress

from packjob.backends.kubernetes.client import events
from packjob.backends.kubernetes.client.kubectl import (
    ForbiddenError,
    Kubectl,
    Object,
    cause_in,
    objects_in,
)
from packjob.errors import PackjobError, suggestion

# Each right is a verb, a resource and its API group.
RIGHTS = [
    *((verb, "jobs", "batch") for verb in ("create", "list", "delete")),
    *((verb, "pods", "") for verb in ("get", "list", "delete")),
    ("create", "pods/exec", ""),
]
MAX_PODS_TRIED = 20

_DRY = ("create", "--dry-run=server", "--output=json")
_SEE = "See what would be sent with `packjob submit --dry-run`."


def check(kubectl: Kubectl, jobs: list[Object], dependents: list[Object]) -> None:
    others = [("create", f"{each['kind'].lower()}s", "") for each in dependents]
    if lacking := missing_rights(kubectl, [*RIGHTS, *others]):
        raise ForbiddenError(
            f"{kubectl.name}: you may not {', '.join(lacking)} there. Check the context and the "
            "namespace, or ask the admin for those rights, which are all in the role `edit`."
        )
    templates = [job["spec"]["template"] for job in jobs]
    with suppress(ForbiddenError):
        _check_claims(kubectl, templates)
    if (reply := kubectl.call(*_DRY, objects=[*jobs, *dependents])).code:
        raise refusal(kubectl, reply.stderr)
    for requested, accepted in zip(jobs, objects_in(reply.stdout), strict=False):
        for field in requested["spec"].keys() - accepted["spec"].keys():
            raise PackjobError(
                f"{kubectl.name}: the cluster's Jobs have no {field}. Ask the admin to turn that "
                "feature on; Kubernetes has it from 1.29."
            )
    _check_pods(kubectl, templates[:MAX_PODS_TRIED])


def missing_rights(kubectl: Kubectl, rights: Iterable[tuple[str, str, str]]) -> list[str]:
    """Return the rights that the user lacks, each as a verb and a resource."""
    reviews = [
        {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": requested | {"namespace": kubectl.namespace.name}},
        }
        for verb, name, group in rights
        for kind, _, part in [name.partition("/")]
        for requested in [{"verb": verb, "group": group, "resource": kind, "subresource": part}]
    ]
    answers = kubectl.check_output("create", "--validate=false", "--output=json", objects=reviews)
    return [
        f"{requested['verb']} {requested['resource']}/{requested.get('subresource', '')}".rstrip(
            "/"
        )
        for answer in objects_in(answers)
        if not answer["status"]["allowed"]
        for requested in [answer["spec"]["resourceAttributes"]]
    ]


def refusal(kubectl: Kubectl, stderr: str) -> PackjobError:
    return PackjobError(f"{kubectl.name} refused the job: {cause_in(stderr)}.\n{_SEE}")


def _check_claims(kubectl: Kubectl, templates: list[Object]) -> None:
    sources = (volume for each in templates for volume in each["spec"]["volumes"])
    wanted = {
        claim_source["claimName"]
        for each in sources
        if (claim_source := each.get("persistentVolumeClaim"))
    }
    existing = {claim["metadata"]["name"] for claim in kubectl.get("persistentvolumeclaims")}
    for name in sorted(wanted - existing):
        remedy = (
            suggestion(name, existing)
            if existing
            else "Make it as docs/reference/kubernetes.md shows."
        )
        raise PackjobError(f'{kubectl.name} has no volume claim "{name}". {remedy}')


def _check_pods(kubectl: Kubectl, templates: list[Object]) -> None:
    """Try the pods too, since a Job is accepted even if its pods are not. Ignore a full quota."""
    tried = [
        {"apiVersion": "v1", "kind": "Pod", **each}
        | {"metadata": each["metadata"] | {"generateName": "packjob-"}}
        for each in templates
    ]
    ignored = (events.OVER_QUOTA, 'cannot create resource "pods"')
    errors = kubectl.call(*_DRY, objects=tried).stderr.splitlines()
    for line in errors:
        if line.startswith(("Error", "The Pod")) and not any(each in line for each in ignored):
            raise refusal(kubectl, line)
