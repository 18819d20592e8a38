"""Check whether bubblewrap works on this machine."""

import functools
import subprocess
from pathlib import Path

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def how_to_allow() -> str:
    """Return a clause that says how user namespaces are allowed on this machine."""
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return f"which AppArmor restricts here until `sudo sysctl kernel.{_APPARMOR.name}=0`"
    return "which the admin can allow"


@functools.cache
def why_unavailable(bwrap: Path) -> str | None:
    """Return why this machine allows no sandbox, or None if it does."""
    isolation = ["--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"]
    isolation += ["--perms", "1777", "--tmpfs", "/dev/shm"]  # which an old version lacks
    command = [str(bwrap), *isolation, str(bwrap), "--version"]
    probe = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    return probe.stderr.strip() if probe.returncode else None
