"""Read the cluster's warning events."""

from collections.abc import Collection
from contextlib import suppress

from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object

OVER_QUOTA = "exceeded quota"


def warnings(kubectl: Kubectl, objects: Collection[Object]) -> list[str]:
    """Return the objects' latest warning for each reason, newest first, if events are readable."""
    events: list[Object] = []
    with suppress(ForbiddenError):
        events = kubectl.get("events", "--field-selector=type=Warning")
    uids = {each["metadata"]["uid"] for each in objects}
    own = [event for event in events if event["involvedObject"].get("uid") in uids]
    own.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    latest = {event.get("reason"): event.get("message", "") for event in own}
    return list(reversed(latest.values()))
