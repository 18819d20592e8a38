"""Write a batch's manifests: an Indexed Job for each part and role, a Service and a Secret."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import yaml

from packjob.agent.pods.coordinator import Gates
from packjob.agent.pods.index_mapping import IndexMapping
from packjob.agent.protocol import AGAIN, AGAIN_WITH_MORE_MEMORY, SECRETS
from packjob.backends import comments
from packjob.backends.job_template import JobTemplate
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.config import OWN_PREFIX, Options, SiteTable
from packjob.backends.kubernetes.render import coordinator, pod_template
from packjob.backends.kubernetes.render.layout import Layout, Part, PodIndex, has_job_per_unit
from packjob.errors import InputError
from packjob.spec.site import SiteFile

NAME = "job.yaml"
# Every pending pod loads the cluster's scheduler, so a sweep creates only this many at a time.
DEFAULT_AT_ONCE = 100
# A finished Job stays this long, unless a packjob command sees it and removes it earlier.
FINISHED_TTL_S = 7 * 86400

_AGAIN = {"operator": "In", "values": [AGAIN, AGAIN_WITH_MORE_MEMORY]}
_RESTARTS = [
    {"action": "Ignore", "onExitCodes": _AGAIN},
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
]


@dataclass(frozen=True)
class Manifests:
    batch: Sequence[JobTemplate]
    site_file: SiteFile
    login: KubeLogin
    layout: Layout

    def jobs(self) -> list[Object]:
        """Return the Jobs. Those of a step that has to wait get no pods, and a coordinator."""
        first, found = self.batch[0], list[Object]()
        for part, at_a_time in zip(self.layout.parts, self._parallelism, strict=True):
            found += self._jobs(self.batch[part.template], part, 0 if first.after else at_a_time)
        if first.after:
            found.append(coordinator.render(first, self.layout.name, self._labels, self.login))
        return list(map(pods.pruned, found))

    def gates(self, earlier: Mapping[str, Mapping[int, list[PodIndex]]]) -> Gates:
        """Return what the coordinator waits for. `earlier` has each earlier batch's pods."""
        first, at_once = self.batch[0], len(self.layout.parts)
        if has_job_per_unit(first):
            at_once = first.plan.at_once or DEFAULT_AT_ONCE
        return coordinator.gates(first, self.layout, self._parallelism, at_once, earlier)

    def dependents(self, secrets: Mapping[str, str], owners: Sequence[Object] = ()) -> list[Object]:
        """Return the Service and the Secret, which are deleted with the last of their `owners`."""
        references = [
            {key: (job | job["metadata"])[key] for key in ("apiVersion", "kind", "name", "uid")}
            for job in owners
        ]
        meta = {"name": self.layout.name, "labels": self._labels, "ownerReferences": references}
        found: list[Object] = []
        if any(sum(part.pods.values()) > 1 for part in self.layout.parts):
            selector = {pods.BATCH_LABEL: self.layout.name}
            spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": selector}
            found.append({"apiVersion": "v1", "kind": "Service", "metadata": meta, "spec": spec})
        if self.batch[0].plan.secrets:
            data = {SECRETS: base64.b64encode(json.dumps(secrets).encode()).decode()}
            found.append({"apiVersion": "v1", "kind": "Secret", "metadata": meta, "data": data})
        return list(map(pods.pruned, found))

    def text(self) -> str:
        notes = [
            comments.heading(self.batch[0]),
            "# The agent is the image's last layer. The code and task.json are on the claim.",
        ]
        if self.batch[0].plan.secrets:
            notes.append("# The Secret gets its values as it is sent.")
        objects = [*self.jobs(), *self.dependents({})]
        return "\n".join([*notes, yaml.dump_all(objects, None, _Dumper, sort_keys=False)])

    @property
    def _parallelism(self) -> list[int]:
        is_split = has_job_per_unit(self.batch[0])
        return [1] * len(self.layout.parts) if is_split else _parallelism(self.batch)

    @property
    def _labels(self) -> dict[str, str]:
        own = {pods.RUN_LABEL: self.batch[0].run, pods.BATCH_LABEL: self.layout.name}
        return pods.MANAGED | own

    def _jobs(self, job: JobTemplate, part: Part, at_a_time: int) -> Iterator[Object]:
        units = [job.unit.for_role(role) for role in job.unit.roles] or [job.unit]
        (leader, leaders), *_ = part.pods.items()
        is_group, first = sum(part.pods.values()) > 1, 0
        options = job.unit.options_of(Options)
        account = {f"{OWN_PREFIX}account": job.plan.account} if job.plan.account else {}
        for unit, (name, count) in zip(units, part.pods.items(), strict=True):
            mapping = IndexMapping(
                count, first, part.position, part.offset, job.units_folder if job.part else ""
            )
            if is_group:
                mapping = mapping.led_by(leader, leaders, self.layout.name)
            first += count
            meta = {
                "labels": options.labels | self._labels | pods.store_label(self.login),
                "annotations": options.annotations | account or None,
            }
            queue = {self.site_file.table(SiteTable).queue_label: unit.resources.queue}
            spec = pod_template.render(
                job, unit, mapping, self.layout.name, self.site_file, self.login
            )
            yield {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "metadata": {"name": name, **meta, "labels": options.labels | self._labels | queue},
                "spec": {
                    "completionMode": "Indexed",
                    "completions": part.count * count,
                    "parallelism": at_a_time * count,
                    # In a sweep, a failed unit does not stop the others.
                    "backoffLimitPerIndex" if job.part else "backoffLimit": 0,
                    "podFailurePolicy": {"rules": _RESTARTS} if job.plan.restarts else None,
                    "ttlSecondsAfterFinished": FINISHED_TTL_S,
                    "template": {"metadata": meta, "spec": spec},
                },
            }


def _parallelism(jobs: Sequence[JobTemplate]) -> list[int]:
    """Return how many units of each part may run. No limit spans Jobs, so `at_once` is divided."""
    counts, at_once = [len(job.names) or 1 for job in jobs], jobs[0].plan.at_once
    if at_once is None:
        return [min(count, DEFAULT_AT_ONCE) for count in counts]
    if at_once < len(jobs):
        raise InputError(
            f"at_once: the units ask for {len(jobs)} different things, each a Job of its own, and "
            f"Kubernetes cannot make one Job wait for another. Allow {len(jobs)} or more at once."
        )
    at_a_time = [1] * len(jobs)
    for _ in range(min(at_once, sum(counts)) - len(jobs)):
        at_a_time[max(range(len(jobs)), key=lambda n: counts[n] / at_a_time[n])] += 1
    return at_a_time


class _Dumper(yaml.SafeDumper):
    """Quotes strings such as 1e3 and y, which kubectl would read as a number and a Boolean."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_word = re.fullmatch(r"[A-Za-z/].+|--?[A-Za-z].*", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
