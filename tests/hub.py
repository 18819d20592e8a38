"""A stand-in for the Hugging Face Hub, which lets a test change and hide its repositories."""

import hashlib
import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests import servers

LARGE_SUFFIXES = (".safetensors", ".bin", ".parquet")


@dataclass
class Hub:
    """As on the real one, large files come from a second host, by a redirect."""

    server: servers.Server = None
    storage: servers.Server = None
    token: str = None  # if set, every repository is private
    commits: dict = field(default_factory=dict)
    revisions: dict = field(default_factory=dict)

    def publish(self, repository, files, revision="main"):
        commit = hashlib.sha1(repr((repository, files)).encode()).hexdigest()
        self.commits[commit] = files
        self.revisions.setdefault(repository, {}).update({revision: commit, commit: commit})
        return commit

    @property
    def downloaded(self):
        return sorted(request.path.split("/", 2)[2] for request in self.storage.requests)

    def answer(self, request):
        path = unquote(request.path.partition("?")[0])
        asked = re.fullmatch(r"/api/(?:models/)?(.+?)(?:/revision/(.+))?", path)
        repository, revision, *name = (
            asked or re.match(r"/(.+?)/resolve/(\w+)/(.+)", path)
        ).groups()
        login = {k.lower(): v for k, v in request.headers.items()}.get("authorization")
        if repository not in self.revisions or (self.token and login != f"Bearer {self.token}"):
            return 401, b"{}", {"X-Error-Code": "RepoNotFound"}
        if not (commit := self.revisions[repository].get(revision or "main")):
            return 404, b"{}", {"X-Error-Code": "RevisionNotFound"}
        if asked:
            files = [_described(*file) for file in self.commits[commit].items()]
            return 200, json.dumps({"id": repository, "sha": commit, "siblings": files}).encode()
        if name[0].endswith(LARGE_SUFFIXES):
            return 302, b"", {"Location": f"{self.storage.url}/{commit}/{name[0]}"}
        return 200, self.commits[commit][name[0]]

    def serve(self, request):
        _, commit, name = request.path.split("/", 2)
        return 200, self.commits[commit][name]


def _described(name, content):
    large = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 1}
    return {"rfilename": name, **({"lfs": large} if name.endswith(LARGE_SUFFIXES) else {})}


@contextmanager
def running():
    hub = Hub()
    with servers.serving(hub.answer) as hub.server, servers.serving(hub.serve) as hub.storage:
        yield hub
