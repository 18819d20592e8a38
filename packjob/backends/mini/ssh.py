"""Set up ssh to a mini cluster, with keys that only this pool uses."""

import subprocess
from pathlib import Path

from docker.models.containers import Container

from packjob.backends.mini.service import LOOPBACK, published_port
from packjob.errors import PackjobError

USER = "researcher"
PORT = 22


def make_key(folder: Path) -> str:
    """Create a key pair in the folder, and return the public key."""
    command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", USER, "-f", str(folder / "key")]
    try:
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise PackjobError("ssh-keygen made no key. Install the OpenSSH client.") from None
    return (folder / "key.pub").read_text().strip()


def site_keys(folder: Path, machine: Container) -> dict[str, object]:
    port = published_port(machine, PORT)
    host_key = machine.exec_run(["cat", "/etc/ssh/ssh_host_ed25519_key.pub"]).output.decode()
    (folder / "known_hosts").write_text(f"[{LOOPBACK}]:{port} {host_key}")
    (folder / "ssh_config").write_text(
        f"Port {port}\n"
        f"IdentityFile {_quoted(folder / 'key')}\n"
        "IdentitiesOnly yes\n"
        f"UserKnownHostsFile {_quoted(folder / 'known_hosts')}\n"
        "BatchMode yes\n"
    )
    return {"ssh": f"{USER}@{LOOPBACK}", "ssh_options": ["-F", str(folder / "ssh_config")]}


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
