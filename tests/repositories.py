"""A package index, a conda channel and a git repository, made on the spot."""

import hashlib
import json
import subprocess
from collections import defaultdict

GIT = [
    *("git", "-c", "user.name=A", "-c", "user.email=a@example.org"),
    *("-c", "protocol.file.allow=always"),
]


def index(files):
    """The pages of an index at /simple that offers these files, by path."""
    pages = defaultdict(bytes)
    for name, content in files.items():
        address = f"/files/{name.replace('+', '%2B')}"
        link = f'<a href="{address}#sha256={hashlib.sha256(content).hexdigest()}">{name}</a>'
        pages[f"/simple/{name.partition('-')[0]}/"] += link.encode()
        pages[address] = content
    return dict(pages)


def dated_index(releases, yanked=()):
    """Answers as an index with upload dates. `releases` has (day, content) by file name."""

    def answer(request):
        _, kind, name, *_ = request.path.split("/")
        if kind == "files":
            return 200, releases[name][1]
        files = [
            {
                "filename": file,
                "url": f"/files/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "upload-time": f"{day}T12:00:00Z",
                "yanked": file in yanked,
            }
            for file, (day, content) in releases.items()
            if file.partition("-")[0].replace("_", "-") == name
        ]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
        return 200 if files else 404, page, {"Content-Type": "application/vnd.pypi.simple.v1+json"}

    return answer


def channel(root, packages):
    """The pages of a channel at `root`. `packages` are (name, version, archive)."""
    pages, records = {}, {}
    for name, version, content in packages:
        pages[f"{root}/linux-64/{name}-{version}-0.conda"] = content
        records[f"{name}-{version}-0.conda"] = {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "depends": [],
            "subdir": "linux-64",
            "sha256": hashlib.sha256(content).hexdigest(),
        }
    for subdir, listed in (("linux-64", records), ("noarch", {})):
        listing = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": listed}
        pages[f"{root}/{subdir}/repodata.json"] = json.dumps(listing).encode()
    return pages


def git(folder, *words):
    return subprocess.check_output([*GIT, "-C", folder, *words], text=True).strip()


def commit(folder, files, day=None):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "Change", *([f"--date={day}T12:00Z"] if day else []))
    return git(folder, "rev-parse", "HEAD")
