"""Make sure that the namespace has the service account of the steps' coordinator pods."""

from pathlib import Path

import yaml

from packjob import progress
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl

NAME = "packjob-steps"

_FILE = Path(__file__).with_suffix(".yaml")


def ensure(kubectl: Kubectl) -> None:
    if kubectl.get("serviceaccount", NAME):
        return
    # The account comes last, since it is taken as the sign that its rights are there.
    objects = list(yaml.safe_load_all(_FILE.read_bytes()))[::-1]
    for each in sorted(objects, key=lambda each: each["kind"] != "Role"):
        reply = kubectl.call("create", objects=[each])
        if "Forbidden" in reply.stderr:
            raise ForbiddenError(
                f"{kubectl.name}: a step can wait for another only through the service account "
                f"{NAME}, which is missing, and which you may not make. Ask the admin to run "
                f"{kubectl.hint('apply', '-f', str(_FILE))} once. Until then, submit each step "
                "with --step NAME when the one before it is done."
            )
        if reply.code and "AlreadyExists" not in reply.stderr:
            raise kubectl.failure(reply.stderr)
    progress.say(f"Made the service account {NAME} in {kubectl.name}, with which steps are started")
