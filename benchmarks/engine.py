"""A Docker engine of the benchmark's own, which stores layers with the kernel's overlayfs.

Starting it needs root.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NAME = "packjob-bench"


@contextmanager
def with_overlay2(folder: Path, client: str) -> Iterator[None]:
    """Sets DOCKER_HOST for the block, unless the usual engine has overlay2 already."""
    asking = [client, "info", "--format={{.Driver}}"]
    if subprocess.run(asking, capture_output=True, text=True).stdout.strip() == "overlay2":
        yield
        return
    folder.mkdir()
    settings = {
        "storage-driver": "overlay2",
        "data-root": str(folder / "data"),
        "exec-root": str(folder / "run"),
        "pidfile": str(folder / "pid"),
        "hosts": [host := f"unix://{folder}/socket"],
        **dict.fromkeys(["bridge", "containerd-namespace"], NAME),
        "containerd-plugins-namespace": f"{NAME}-plugins",
        **dict.fromkeys(["iptables", "ip-forward", "ip-masq"], False),
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    command = ["dockerd", f"--config-file={folder}/daemon.json"]
    with (
        _bridge(),
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stderr=log) as daemon,
    ):
        os.environ["DOCKER_HOST"] = host
        try:
            while subprocess.run(asking, capture_output=True).returncode:
                if daemon.poll() is not None:
                    sys.exit(f"No engine with overlay2 starts:\n{(folder / 'log').read_text()}")
                time.sleep(0.2)
            yield
        finally:
            daemon.terminate()
            del os.environ["DOCKER_HOST"]


@contextmanager
def _bridge() -> Iterator[None]:
    """An engine that is given no bridge deletes docker0, which belongs to the usual engine."""
    subprocess.run(["ip", "link", "add", NAME, "type", "bridge"], check=True)
    try:
        subprocess.run(["ip", "address", "add", "192.0.2.1/24", "dev", NAME], check=True)
        yield
    finally:
        subprocess.run(["ip", "link", "delete", NAME], check=True)
