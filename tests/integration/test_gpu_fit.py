"""A lock's CUDA decides the GPUs. The wheels and the GPUs are stand-ins, and HTCondor is real."""

import json

import pytest

from tests.integration.toys import wheel

SUBMIT = ["submit", "--site", "mini-htcondor", "--gpus", "1"]
NVIDIA_SMI = """#!/bin/sh
case $1 in
*compute_cap) echo "GPU-1, 7.0" ;;
*) echo "GPU-1, Tesla V100, 550.54.15" ;;
esac
"""


@pytest.fixture
def with_cuda(plain):
    def user(version, files=None):
        wheels = wheel("torch", "2.14.1", files) | wheel("nvidia-cuda-runtime", version)
        text = "--no-index\n-f wheels\ntorch\nnvidia-cuda-runtime"
        return plain().write(wheels | {"requirements.txt": text})

    return user


def test_a_build_tells_the_fit_and_the_image_declares_what_nvidias_runtime_needs(with_cuda):
    user = with_cuda("13.0.96")
    built = user("build", "--json")
    assert "CUDA 13.0, which needs driver 580 or later and compute capability 7.5" in built.stderr
    assert json.loads(built.stdout)["gpu"]["least_driver"] == 580
    variables = user("run", "env").stdout.split()
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in variables
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in variables


def test_a_job_is_matched_only_to_a_gpu_whose_driver_fits(pool, with_cuda):
    """Of the pool's GPUs the T4 comes first, and its driver knows only CUDA 12."""
    show = ["--wait", "printenv", "CUDA_VISIBLE_DEVICES"]
    user = with_cuda("13.0.96")
    assert user(*SUBMIT, *show).stdout.startswith("GPU-b160")
    assert user(*SUBMIT, "--gpu-fit=false", "--gpu-type=T4", *show).stdout.startswith("GPU-5a11")


@pytest.mark.exhaustive
def test_a_job_that_waits_for_a_gpu_which_cannot_run_it_is_told_so(pool, with_cuda):
    user = with_cuda("13.0.96")
    user(*SUBMIT, "--gpu-type=T4", "true")
    assert "can run the locked CUDA 13.0" in user.why()[1]
    user("cancel")


def test_the_sites_table_picks_the_types_where_capability_cannot_be_asked(pool, with_cuda):
    types = {"T4": {"capability": 7.5, "driver": 550}, "A100": {"capability": 8.0, "driver": 595}}
    site = pool.variant("by-name", gpu_types=types, htcondor={"gpu_attributes": "names"})
    user, submit = with_cuda("13.0.96"), ["submit", "--site", site, "--gpus", "1"]
    given = user(*submit, "--wait", "printenv", "CUDA_VISIBLE_DEVICES").stdout
    assert given.startswith("GPU-b160")
    assert "T4 has driver 550" in user(*submit, "--gpu-type=T4", "true", code=2).stderr


@pytest.mark.exhaustive
def test_a_mismatch_ends_the_job_as_it_starts(pool, with_cuda):
    """The image brings an nvidia-smi that reports a V100 under the pool's name for its GPU."""
    listing = NVIDIA_SMI.replace("GPU-1", "$CUDA_VISIBLE_DEVICES")
    user = with_cuda("13.0.96", {"torch-2.14.1.data/scripts/nvidia-smi": listing})
    ended = user(*SUBMIT, "--wait", "echo", "started", code=1)
    assert "Tesla V100 has compute capability 7.0, but the environment has CUDA 13" in ended.stderr
    assert "started" not in ended.stdout
    assert user.why()[0] == "gpu"


def test_a_gpu_for_a_cpu_only_build_is_warned_of(plain):
    user = plain("resources: {gpus: 1}").write(wheel("torch", "2.14.1+cpu"))
    told = user.write({"requirements.txt": "--no-index\n-f wheels\ntorch"})("build").stderr
    assert "torch 2.14.1+cpu is a CPU-only build" in told
