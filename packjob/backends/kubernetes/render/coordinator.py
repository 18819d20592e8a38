"""Write the Job that starts a step's Jobs, and the list of what each of them waits for."""

from collections.abc import Mapping, Sequence

from packjob.agent import protocol
from packjob.agent.pods.coordinator import Awaited, Gate, Gates
from packjob.backends import dependencies
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.kubernetes import pod_paths, pods, steps_account
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.config import Options
from packjob.backends.kubernetes.render import pod_template
from packjob.backends.kubernetes.render.layout import Layout, PodIndex

_SIZE = {"cpu": "100m", "memory": "256Mi"}
_MAX_FAILURES = 1000  # as by evictions


def render(job: JobTemplate, name: str, labels: dict[str, str], login: KubeLogin) -> Object:
    options, run = job.unit.options_of(Options), f"{pod_paths.store(login.store)}/runs/{job.run}"
    container = {
        "image": job.image,
        "workingDir": f"{run}/{job.batch}",
        "command": [protocol.PYTHON, *protocol.agent_arguments(SUBMITTED), "coordinate"],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        "resources": {"requests": _SIZE, "limits": _SIZE},
        "volumeMounts": [pods.mount(pods.STORE, run, pod_paths.in_claim(run), writable=False)],
    }
    spec = pods.spec(
        login,
        container,
        [],
        serviceAccountName=steps_account.NAME,
        automountServiceAccountToken=True,
        nodeSelector=pods.platform(job.plan.platform) | options.node_selector,
        tolerations=list(map(pod_template.toleration, options.tolerations)),
    )
    meta = {"labels": options.labels | labels, "annotations": options.annotations or None}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"{name}-coordinator", **meta},
        "spec": {
            "backoffLimit": _MAX_FAILURES,
            "ttlSecondsAfterFinished": 0,
            "template": {"metadata": meta, "spec": spec},
        },
    }


def gates(
    job: JobTemplate,
    layout: Layout,
    parallelism: Sequence[int],
    at_once: int,
    earlier: Mapping[str, Mapping[int, list[PodIndex]]],
) -> Gates:
    """`parallelism` is each part's, in units. `earlier` has each earlier batch's pods."""

    def units(awaited: list[dependencies.Awaited]) -> list[Awaited]:
        return [
            Awaited(f"{job.units_folder}/{each.units[n]}", *earlier[each.batch][n][0])
            for each, n in awaited
        ]

    own = [
        Gate(
            {name: count * at_a_time for name, count in part.pods.items()},
            units(dependencies.of_one(job.after, part.position)),
        )
        for part, at_a_time in zip(layout.parts, parallelism, strict=True)
    ]
    return Gates(f"{pods.RUN_LABEL}={job.run}", units(dependencies.of_all(job.after)), own, at_once)
