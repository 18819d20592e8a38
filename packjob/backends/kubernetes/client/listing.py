"""A list of any length, an object at a time. `kubectl get` would hold all of it in memory."""

import io
import json
import re
from collections.abc import Generator, Iterator
from typing import TextIO
from urllib.parse import urlencode, urlsplit

from packjob.backends.kubernetes.client.kubectl import TIMEOUT_S, Kubectl, Object
from packjob.transport import process

_PIECE = 1 << 20
_START = re.compile(r'"items":\s*(\[|null)')
_GAP = re.compile(r"[\s,]*")


def stream(kubectl: Kubectl, path: str, selector: str = "") -> Iterator[Object]:
    """`path` is within the core API, and `selector` is for fields."""
    # --raw drops the path of the server's address, by which a proxy tells its clusters apart.
    server = kubectl.check_output(
        "config", "view", "--minify", "--output=jsonpath={..cluster.server}"
    )
    # At this version the server answers from its cache.
    query = urlencode({"fieldSelector": selector, "resourceVersion": 0})
    prefix = urlsplit(server).path.rstrip("/") if "://" in server else ""
    url = f"{prefix}/api/v1/{path}?{query}"
    command = kubectl.command("get", f"--raw={url}", f"--request-timeout={TIMEOUT_S}s")
    with process.spawn(command) as session:
        session.close_stdin()
        text = io.TextIOWrapper(session.stdout, errors="replace")
        is_whole = yield from items(text)
        text.detach()
    if session.code:
        raise kubectl.failure(session.stderr)
    if not is_whole:
        raise ValueError(f"the list of {path} breaks off")


def items(text: TextIO) -> Generator[Object, None, bool]:
    """Tells in the end whether the list was whole."""
    decoder, held = json.JSONDecoder(), text.read(_PIECE)
    if not (start := _START.search(held)) or start[1] == "null":
        return bool(start)
    at = start.end()
    while True:
        at = gap.end() if (gap := _GAP.match(held, at)) else at
        if held.startswith("]", at):
            return True
        try:
            item, at = decoder.raw_decode(held, at)
        except ValueError:
            if not (more := text.read(_PIECE)):
                return False
            held, at = held[at:] + more, 0
        else:
            yield item
