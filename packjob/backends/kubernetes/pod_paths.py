"""Where things are within a pod."""

import posixpath
import re

from packjob.agent import protocol

CLAIM = "/packjob/claim"
SECRETS = "/packjob/secrets"
# In the image's last layer.
AGENT = f"/packjob/{protocol.AGENT}"


def store(setting: str) -> str:
    """The claim's top stands for the home folder, and for the root."""
    return CLAIM + posixpath.normpath("/" + re.sub(r"^~?/*", "", setting)).rstrip("/")


def in_claim(path: str) -> str:
    return path.removeprefix(CLAIM).lstrip("/")
