"""Debian's docker-registry on loopback, and how much each of its repositories holds."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Registry:
    host: str
    folder: Path

    def size(self, repository: str) -> int:
        store = self.folder / "docker/registry/v2"
        names = (link.name for link in store.glob(f"repositories/{repository}/_layers/sha256/*"))
        return sum((store / "blobs/sha256" / n[:2] / n / "data").stat().st_size for n in names)


@contextmanager
def serving(folder: Path) -> Iterator[Registry]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    registry = Registry("{}:{}".format(*address), folder)
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "http": {"addr": registry.host},
    }
    folder.mkdir()
    (folder / "config.yml").write_text(json.dumps(settings))
    command = ["docker-registry", "serve", str(folder / "config.yml")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _answers(address):
                time.sleep(0.1)
            yield registry
        finally:
            server.terminate()


def _answers(address: tuple[str, int]) -> bool:
    with socket.socket() as client:
        return client.connect_ex(address) == 0
