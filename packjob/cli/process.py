"""Run the `packjob` program as a process, and end it cleanly after Ctrl-C or a failure."""

import atexit
import os
import signal
import sys
import threading
from contextlib import suppress

from packjob.errors import is_interrupt

_INTERRUPTED = 130  # typer's exit code after Ctrl-C


def start() -> None:
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        from packjob.cli.main import main  # here, since Ctrl-C may come during the import

        main()
    except SystemExit as ending:
        _exit(ending.code)
    except BaseException as error:
        if not is_interrupt(error):
            raise
        _exit(_INTERRUPTED)


def _repeat_lost_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that arrives in a finalizer, so it is sent again after that ends."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        timer = threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT))
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(unraisable)


def _exit(code: str | int | None) -> None:
    if code == _INTERRUPTED:
        sys.unraisablehook = lambda _: None  # a half-closed object fails again as it is freed
    # After a failure other threads may still be downloading, and would crash as OpenSSL shuts down.
    others = set(threading.enumerate()) - {threading.current_thread()}
    are_left = others and all(each.daemon for each in others)
    if are_left and isinstance(code, int) and code:
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)
    sys.exit(code)
