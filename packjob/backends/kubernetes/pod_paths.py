"""The paths inside a pod."""

import posixpath
import re

from packjob.agent import protocol

CLAIM = "/packjob/claim"
SECRETS = "/packjob/secrets"
# In the image's last layer.
AGENT = f"/packjob/{protocol.AGENT}"


def store(setting: str) -> str:
    """Return the store's path. The claim's top folder stands for both ~ and /."""
    return CLAIM + posixpath.normpath("/" + re.sub(r"^~?/*", "", setting)).rstrip("/")


def in_claim(path: str) -> str:
    return path.removeprefix(CLAIM).lstrip("/")
