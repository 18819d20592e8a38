"""Install the example backend where only the users that ask for it can see it."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml

from packjob.backends.mini.service import ca_certificates
from tests.integration.user import REPOSITORY


@contextmanager
def installed(folder, user):
    """Write the site `spool`, and yield a function that puts the backend on a user's path."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps"]
    target = ["--python", sys.executable, "--target", folder / "packages"]
    subprocess.run([*install, *target, REPOSITORY / "tests/spool_backend"], check=True)
    site = Path(user.env["PACKJOB_CONFIG"], "sites/spool.yaml")
    site.parent.mkdir(parents=True, exist_ok=True)
    folders = {name: str(folder / name) for name in ("store", "node_cache")}
    keys = {"scheduler": "spool", "spool": {"nice": 3}, "mounts": ca_certificates()[1], **folders}
    site.write_text(yaml.safe_dump(keys))
    try:
        yield lambda user: user.setting(PYTHONPATH=folder / "packages")
    finally:
        site.unlink()
