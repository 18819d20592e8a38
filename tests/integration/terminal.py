"""packjob on a terminal, at which the test types."""

import os
import termios
from contextlib import suppress

from tests.integration.user import until


class Terminal:
    def __init__(self, user, *words):
        self._master, own = os.openpty()
        os.set_blocking(self._master, False)
        termios.tcsetwinsize(self._master, (30, 100))
        self.process = user.start(*words, stdin=own, stdout=own, stderr=own)

    def converse(self, typed, answer):
        seen = bytearray()

        def has_answered():
            has_ended = self.process.poll() is not None
            with suppress(BlockingIOError):
                while True:
                    seen.extend(os.read(self._master, 1 << 16))
            return answer in seen or has_ended

        os.write(self._master, typed)
        until(has_answered)
        assert answer in seen

    def check_resizing(self):
        """A program that runs in the shell gets SIGWINCH, and then finds the new size."""
        waiting = b"trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.1; done"
        self.converse(b'sh -c "%s"\r' % waiting, b"30 100")
        termios.tcsetwinsize(self._master, (41, 133))
        self.converse(b"", b"41 133")
