"""The stand-in as a user meets it: commands on PATH."""

import json
import os
import shlex
import shutil
import signal
import socketserver
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.integration.lsf.cluster import Cluster

COMMANDS = ("bsub", "bjobs", "bkill", "brequeue", "bparams", "bhosts", "lshosts", "bqueues")


@contextmanager
def running(folder, sites):
    cluster = Cluster(folder, sites)
    cluster.variant("mini-lsf")

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(json.dumps(cluster.answer(*json.load(self.rfile))).encode())

    class Server(socketserver.ThreadingUnixStreamServer):
        def service_actions(self):
            cluster.dispatch()

    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as near, Server(f"{near}/socket", Handler) as server:
        _install(cluster, server.server_address)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield cluster
        finally:
            server.shutdown()
            for job in cluster.running():
                job.send(signal.SIGKILL)


def log_in(request, runtime):
    """Its commands are on PATH for one fixture's life: packjob picks an LSF that it finds."""
    folders = [request.getfixturevalue("lsf").bin, os.environ["PATH"]]
    if runtime == "apptainer":
        request.getfixturevalue("apptainer")
        folders.append(request.getfixturevalue("shared") / "opt/apptainer/bin")
    patch = pytest.MonkeyPatch()
    patch.setenv("PATH", ":".join(map(str, folders)))
    request.addfinalizer(patch.undo)


def _install(cluster, address):
    cluster.bin.mkdir()
    cluster.spool.mkdir()
    here = Path(__file__).parent
    shutil.copy(here / "blaunch", cluster.bin)
    for name in COMMANDS:
        client = shlex.join([sys.executable, "-IS", str(here / "client.py"), address, name])
        (cluster.bin / name).write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        (cluster.bin / name).chmod(0o755)
