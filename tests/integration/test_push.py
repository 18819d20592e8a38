"""Pushing to Debian's docker-registry, directly and through a gate that asks for a login."""

import base64
import json
import os
import subprocess

import pytest

from tests.integration.minis import gate

LOGIN = base64.b64encode(b"alex:hunter2").decode()


def basic(request):
    if request.headers.get("Authorization") != f"Basic {LOGIN}":
        return 401, b"", {"WWW-Authenticate": 'Basic realm="lab"'}
    return None


def bearer(request):
    if request.path.startswith("/token"):
        is_for_push = "push" in request.path and "service=lab" in request.path
        return basic(request) or (200, json.dumps({"token": f"push-{is_for_push}"}).encode())
    if request.headers.get("Authorization") != "Bearer push-True":
        realm = f"http://{request.headers['Host']}/token"
        return 401, b"", {"WWW-Authenticate": f'Bearer realm="{realm}",service="lab"'}
    return None


def stored(pool, name):
    command = ["skopeo", "inspect", "--tls-verify=false", "--format", "{{.Digest}}"]
    reference = f"docker://{pool.keys['registry']}/{name}"
    return subprocess.check_output([*command, reference], text=True).strip()


@pytest.fixture
def user(plain, tmp_path):
    return plain().setting(DOCKER_CONFIG=tmp_path, PATH=f"{tmp_path}:{os.environ['PATH']}")


@pytest.mark.parametrize("check", [basic, bearer])
@pytest.mark.parametrize("keeper", ["file", "helper"])
def test_dockers_login_is_used(pool, user, tmp_path, check, keeper):
    helper = tmp_path / "docker-credential-lab"
    helper.write_text("""#!/bin/sh\necho '{"Username": "alex", "Secret": "hunter2"}'""")
    helper.chmod(0o755)
    name = f"{check.__name__}/{keeper}:v1"
    with gate(pool, check) as server:
        configs = {
            "file": {"auths": {server.host: {"auth": LOGIN}}},
            "helper": {"credHelpers": {server.host: "lab"}},
        }
        (tmp_path / "config.json").write_text(json.dumps(configs[keeper]))
        digest = user.digest("--push", f"{server.host}/{name}")
    assert stored(pool, name) == digest


@pytest.mark.parametrize("check", [basic, bearer])
def test_without_a_login_the_remedy_is_docker_login(pool, user, check):
    with gate(pool, check) as server:
        told = user("build", "--push", f"{server.host}/a", code=1).stderr
    assert f"`docker login {server.host}`" in told


def test_a_failed_upload_is_repeated_and_a_stored_blob_is_not(pool, user):
    failures = [(429, b"", {"Retry-After": 0}), (502, b"")]

    def flaky(request):
        return failures.pop() if request.method == "PUT" and failures else None

    with gate(pool, flaky) as server:
        digest = user.digest("--push", f"{server.host}/flaky:v1")
        server.requests.clear()
        user("build", "--push", f"{server.host}/flaky:v2")
    assert not failures
    assert [r.path for r in server.requests if r.method != "HEAD"] == ["/v2/flaky/manifests/v2"]
    assert stored(pool, "flaky:v2") == digest
