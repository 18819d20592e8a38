"""Start JupyterLab for `packjob notebook`. It reads its token on stdin, and prints its socket.

It runs in the job's own Python, so it imports nothing of the agent.
Jobs may share their node's network, so neither the server nor a kernel listens on a TCP port.
"""

import os
import signal
import sys
import tempfile


def main() -> None:
    del sys.path[0]  # a module of the project's must not replace one of Jupyter's
    # A socket's path has to be short, and TMPDIR may lie deep in the scheduler's folder.
    private = tempfile.mkdtemp(dir="/tmp" if os.access("/tmp", os.W_OK) else None)
    socket = private + "/server"
    os.environ.update(JUPYTER_TOKEN=input(), JUPYTER_RUNTIME_DIR=private)
    # In the home folder, Jupyter's settings and the history of cells would be outputs.
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        os.environ.setdefault(name, private + "/" + name)
    print(socket, flush=True)
    os.dup2(2, 1)
    for number in (signal.SIGHUP, signal.SIGINT):  # on SIGTERM it stops its kernels first
        signal.signal(number, lambda *_: os.kill(os.getpid(), signal.SIGTERM))

    from jupyterlab.labapp import LabApp  # type: ignore[import-not-found]

    private_sockets = ["--ServerApp.sock=" + socket, "--KernelManager.transport=ipc"]
    LabApp.launch_instance([*private_sockets, "--no-browser", "--allow-root"])


if __name__ == "__main__":
    main()
