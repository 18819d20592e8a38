"""A job that reports what it finds around it. It runs on Python 3.8."""

import getpass
import json
import os
import pwd
import shutil
import site
import sys
import tempfile
import urllib.request
from multiprocessing import shared_memory
from pathlib import Path


def is_writable(folder):
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def reach(url):
    try:
        return urllib.request.urlopen(url, timeout=60).status
    except OSError as error:
        return str(error)


def fill_shared_memory(size):
    memory = shared_memory.SharedMemory(create=True, size=size)
    memory.buf[:] = bytes(size)
    memory.close()
    memory.unlink()


fill_shared_memory(100 << 20)
folders = {"work": ".", "home": Path.home(), "tmp": os.environ["TMPDIR"], "ro": "/ro", "rw": "/rw"}
folders["var_tmp"] = "/var/tmp"
report = {
    "arguments": sys.argv[1:],
    "env": dict(os.environ),
    "files": {str(path): path.read_text() for path in Path().rglob("*.txt")},
    "mounted": Path("/ro/there").read_text(),
    "writable": {name: is_writable(folder) for name, folder in folders.items()},
    "user": (getpass.getuser(), pwd.getpwuid(os.getuid()).pw_name),
    "shared_memory": shutil.disk_usage("/dev/shm").total,
    "user_site": site.ENABLE_USER_SITE,
    "sees_project": Path(os.environ["PROJECT"]).exists(),
    "https": reach(os.environ["URL"]),
    "cpus": (os.cpu_count(), os.sysconf.__module__),
    "branch": Path(".git", Path(".git/HEAD").read_text().split()[1]).read_text(),
    "buffered": not sys.stdout.write_through,
}
Path("report.json").write_text(json.dumps(report))
Path("changed.txt").write_text("after")
Path("odd, $(name)").mkdir()
Path("odd, $(name)/é 'x'\n\\ \udce9").write_text("made")
print("to stdout")
print("to stderr", file=sys.stderr)
