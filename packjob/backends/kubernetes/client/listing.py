"""Stream a long list one object at a time, since `kubectl get` holds all of it in memory."""

import io
import json
import re
from collections.abc import Generator, Iterator
from typing import TextIO
from urllib.parse import urlencode, urlsplit

from packjob.backends.kubernetes.client.kubectl import TIMEOUT_S, Kubectl, Object
from packjob.transport import process

_CHUNK_SIZE = 1 << 20
_START = re.compile(r'"items":\s*(\[|null)')
_GAP = re.compile(r"[\s,]*")


def stream(kubectl: Kubectl, path: str, selector: str = "") -> Iterator[Object]:
    """Yield the objects at a `path` of the core API that match a field `selector`."""
    # --raw drops the path of the server's address, by which a proxy tells its clusters apart.
    server = kubectl.check_output(
        "config", "view", "--minify", "--output=jsonpath={..cluster.server}"
    )
    # With resourceVersion 0 the server answers from its cache.
    query = urlencode({"fieldSelector": selector, "resourceVersion": 0})
    prefix = urlsplit(server).path.rstrip("/") if "://" in server else ""
    url = f"{prefix}/api/v1/{path}?{query}"
    command = kubectl.command("get", f"--raw={url}", f"--request-timeout={TIMEOUT_S}s")
    with process.spawn(command) as session:
        session.close_stdin()
        text = io.TextIOWrapper(session.stdout, errors="replace")
        is_complete = yield from items(text)
        text.detach()
    if session.code:
        raise kubectl.failure(session.stderr)
    if not is_complete:
        raise ValueError(f"the list of {path} breaks off")


def items(text: TextIO) -> Generator[Object, None, bool]:
    """Yield the items of a JSON list, and return whether the list was complete."""
    decoder, buffer = json.JSONDecoder(), text.read(_CHUNK_SIZE)
    if not (start := _START.search(buffer)) or start[1] == "null":
        return bool(start)
    offset = start.end()
    while True:
        offset = gap.end() if (gap := _GAP.match(buffer, offset)) else offset
        if buffer.startswith("]", offset):
            return True
        try:
            item, offset = decoder.raw_decode(buffer, offset)
        except ValueError:
            if not (more := text.read(_CHUNK_SIZE)):
                return False
            buffer, offset = buffer[offset:] + more, 0
        else:
            yield item
