"""The recipes of the manual, as they are printed."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from tests.integration.manual import Reader
from tests.integration.user import REPOSITORY, rarely, until

RECIPES = REPOSITORY / "docs/recipes"
BIN = Path(sys.executable).parent
NO_NETWORK = {"stages": {"isolate": {"options": "--unshare-net"}}}


@pytest.fixture
def reader(newcomer, tmp_path):
    """Starts in an empty folder, beside packjob's repository."""
    (tmp_path / "packjob").symlink_to(REPOSITORY)
    (folder := tmp_path / "study").mkdir()
    path = f"{BIN}:{os.environ['PATH']}"
    return Reader(tmp_path, folder, newcomer().setting(PATH=path, PACKJOB_CONFIG=tmp_path).env)


@pytest.fixture
def follow(reader):
    """Follows a recipe, with a mini cluster as the site `lab`."""

    def follow(recipe, mini, **keys):
        (sites := reader.scratch / "sites").mkdir()
        replace(mini, sites=sites).variant("lab", **keys)
        assert reader.follow(RECIPES / f"{recipe}.md")

    return follow


def test_data_that_is_on_the_cluster(follow, cluster):
    script = "mkdir -p /datasets/reviews && seq 25000 >/datasets/reviews/train.txt"
    for machine in cluster.machines:
        cluster.ask("sh", "-c", script, on=machine, user="root")
    follow("cluster-data", cluster)


@pytest.mark.timeout(1500)
@pytest.mark.parametrize(
    "recipe", ["from-sbatch", *rarely("publish", "long-jobs", "hugging-face", "several-nodes")]
)
def test_a_recipe_that_needs_only_a_site(follow, cluster, recipe):
    follow(recipe, cluster)


@pytest.mark.exhaustive
def test_a_submit_file(follow, pool):
    follow("from-submit-file", pool)


@pytest.mark.exhaustive
def test_nodes_without_internet(follow, cluster):
    follow("offline-nodes", cluster, slurm=NO_NETWORK)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("recipe", "package"), [("hydra", "hydra-core"), ("from-submitit", "submitit")]
)
def test_a_recipe_for_the_readers_own_python(follow, reader, cluster, recipe, package):
    uv, venv = BIN / "uv", reader.scratch / "venv"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", venv, "pip", package], check=True)
    reader.env["PATH"] = f"{venv}/bin:{reader.env['PATH']}"
    follow(recipe, cluster)


@pytest.mark.exhaustive
def test_tensorboard_shows_the_running_job(follow, reader, cluster):
    boards = []

    def browse(command, printed):
        if "forward" in command:
            (link,) = (word for word in printed.split() if word.startswith("http://"))
            tags = f"{link}/data/plugin/scalars/tags"
            boards.append(until(lambda: "loss" in httpx.get(tags, trust_env=False).text))

    reader.meanwhile = browse
    follow("wandb-tensorboard", cluster, env={"WANDB_ERROR_REPORTING": "false"})
    assert len(boards) == 1
