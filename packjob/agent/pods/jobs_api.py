"""List, change and delete Kubernetes Jobs from inside a pod, with its service account."""

from __future__ import annotations

import json
import os
import re
import ssl
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any, Dict

Job = Dict[str, Any]

TIMEOUT_S = 60

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class JobsApi:
    """Its methods raise OSError if the cluster does not answer, or refuses."""

    def __init__(self) -> None:
        host, port = (os.environ[f"KUBERNETES_SERVICE_{name}"] for name in ("HOST", "PORT"))
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        namespace = (_ACCOUNT / "namespace").read_text()
        self._url = f"https://{server}/apis/batch/v1/namespaces/{namespace}/jobs"
        context = ssl.create_default_context(cafile=_ACCOUNT / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which many clusters' own CAs fail
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )

    def by_name(self, selector: str) -> dict[str, Job]:
        listed = self._call("GET", f"?{urllib.parse.urlencode({'labelSelector': selector})}")
        return {job["metadata"]["name"]: job for job in listed["items"]}

    def set_parallelism(self, name: str, count: int) -> None:
        self._call("PATCH", f"/{name}", {"spec": {"parallelism": count}})

    def delete(self, name: str) -> None:
        self._call("DELETE", f"/{name}?propagationPolicy=Background")

    def _call(self, method: str, path: str, patch: object = None) -> Any:
        headers = {"Authorization": f"Bearer {(_ACCOUNT / 'token').read_text()}"}  # it is renewed
        if patch:
            headers["Content-Type"] = "application/merge-patch+json"
        body = json.dumps(patch).encode() if patch else None
        request = urllib.request.Request(self._url + path, body, headers, method=method)
        with self._opener.open(request, timeout=TIMEOUT_S) as reply:
            return json.load(reply)


def ended_indexes(job: Job) -> set[int]:
    """Return the indexes of an Indexed Job that will get no further pod."""
    status = job.get("status", {})
    holding = {each["type"] for each in status.get("conditions") or () if each["status"] == "True"}
    if holding & {"Failed", "FailureTarget"}:
        return set(range(job["spec"]["completions"]))
    listed = f"{status.get('completedIndexes', '')},{status.get('failedIndexes', '')}"
    ranges = re.findall(r"(\d+)(?:-(\d+))?", listed)
    return {index for first, last in ranges for index in range(int(first), int(last or first) + 1)}
