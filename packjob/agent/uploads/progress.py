"""Send a running job's progress record to the access point, which cannot see its scratch folder."""

from __future__ import annotations

import json
import threading
import time
from contextlib import suppress
from pathlib import Path

from ..records import Progress
from . import chirp

# The access point serves many jobs, so the pause doubles after each upload.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 2, 300


class ProgressUpload:
    def __init__(self, submitted: Path) -> None:
        self._submitted = submitted
        self._pause_s, self._next = FIRST_PAUSE_S, 0.0

    def offer(self, progress: Progress) -> None:
        """Send the record in the background, if the last one is old enough."""
        if (now := time.monotonic()) >= self._next:
            self._next, self._pause_s = now + self._pause_s, min(2 * self._pause_s, LONGEST_PAUSE_S)
            with suppress(RuntimeError):  # the job may have no more threads
                threading.Thread(target=self._send, args=(progress,), daemon=True).start()

    def _send(self, progress: Progress) -> None:
        with suppress(OSError, ValueError), chirp.connect(self._submitted) as client:
            name = client.folder() + Progress.UPLOADED
            client.create(f"{name}.part")
            client.write(json.dumps(vars(progress)).encode())
            client.finish()
            client.ask(f"rename {name}.part {name}")
