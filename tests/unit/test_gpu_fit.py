from dataclasses import replace

import pytest

from packjob.agent.gpus import Fit, Gpu
from packjob.build.lock import cuda
from packjob.pins import Environment, Package, Python
from packjob.spec.resources import Resources
from packjob.spec.tables import gpus
from packjob.submission import gpu_warnings

CUDA_13 = Fit("13.2", 580, 595, "7.5", "13.0")


def environment(*files, platform="linux/amd64"):
    """Wheels as NAME VERSION, and conda packages as NAME VERSION BUILD."""
    packages = [
        Package("conda" if build else "pypi", name, version, "-".join(words), "0" * 64)
        for words in map(str.split, files)
        for name, version, *build in [words]
    ]
    python = Python("3.12.1", "site-packages")
    return Environment("default", platform, python, packages, cuda=cuda.version(packages, {}))


@pytest.mark.parametrize(
    ("files", "fit"),
    [
        (["torch 2.16.0", "nvidia-cuda-runtime 13.2.51", "nvidia-cublas 13.4.0"], CUDA_13),
        (["torch 2.8.0", "nvidia-cuda-runtime-cu12 12.8.90"], Fit("12.8", 525, 570, "7.0", "13.0")),
        (["torch 2.0.1", "nvidia-cuda-runtime-cu11 11.7.99"], Fit("11.7", 450, 515, "3.7", "9.0")),
        (["torch 2.1.0+cu118"], Fit("11.8", 450, 520, "3.7", "10.0")),
        (["pytorch 2.7.1 cuda129_mkl"], Fit("12.9", 525, 575, "5.0", None)),
        (["jax-cuda12-plugin 0.6.0"], Fit("12.0", 525, 525, "5.2", None)),
        (["cudatoolkit 10.2.89 h1"], Fit("10.2", 440, 440, "3.0", None)),
        (["torch 2.13.0+cpu", "numpy 2.0"], None),
    ],
)
def test_the_fit_follows_from_the_locked_packages(files, fit):
    assert cuda.fit(environment(*files)) == fit


@pytest.mark.parametrize(
    ("driver", "capability", "problem", "has_warning"),
    [
        ("595.45", "8.6", None, False),
        ("580.65", "12.0", None, True),
        ("570.26", "8.0", "G has driver 570.26", True),
        ("600", "7.0", "G has compute capability 7.0", False),
        ("600", "13.0", "G has compute capability 13.0", False),
    ],
)
def test_a_gpu_is_refused_below_the_floor_and_doubted_above(
    driver, capability, problem, has_warning
):
    gpu = Gpu(0, "GPU-1", "G", driver, capability)
    assert (CUDA_13.problem(gpu), bool(CUDA_13.warning(gpu))) == (problem, has_warning)


def test_the_user_overrides_the_fit():
    assert gpus.effective_fit(Resources(gpus=1, gpu_capability="7.0"), CUDA_13).takes("7.0")
    assert gpus.effective_fit(Resources(gpus=1, gpu_fit=False), CUDA_13) is None


def test_gigabytes_of_cuda_with_no_gpu_are_warned_of(cache):
    locked = environment("nvidia-cuda-runtime 13.0.96")
    cache.add([b""])
    with cache.path("0" * 64).open("wb") as sparse:
        sparse.truncate(2 << 30)
    assert "2.0 GiB of CUDA libraries" in gpu_warnings.on_gpus(Resources(), locked, cache)
    assert gpu_warnings.on_gpus(Resources(gpus=1), locked, cache) is None


RUNTIME = "nvidia-cuda-runtime-cu12 12.8.90"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["torch 2.0.1+cu118", "nvidia-cuda-runtime-cu12 12.9.79"], (450, "3.7", "10.0")),
        (
            ["torch 2.5.1", "nvidia-cuda-runtime-cu12 12.4.127", "nvidia-cuda-runtime 13.0.96"],
            (525, "5.0", "10.0"),
        ),
        (["torch 2.1.0+cu118", "jax-cuda13-plugin 0.8"], (580, "7.5", "10.0")),
        (["torch 2.7.1+cu128"], (525, "7.5", "13.0")),
        (["torch 2.10.0", RUNTIME], (525, "7.0", "13.0")),
        (["torch 2.11.0+cu128"], (525, "7.5", "13.0")),
        (["tensorflow 2.19.0", RUNTIME], (525, "6.0", None)),
        (["jaxlib 0.7.0 cuda129py312"], (525, "6.0", None)),
    ],
)
def test_each_build_has_the_gpus_of_its_own_version_and_cuda(files, expected):
    fit = cuda.fit(environment(*files))
    assert (fit.least_driver, fit.least_capability, fit.capability_below) == expected


def test_the_pytorch_channels_builds_have_no_code_for_later_gpus():
    locked = environment("pytorch 2.5.1 py3.12_cuda12.4_cudnn9", "cuda-version 12.9 h1")
    packages = [replace(p, file=f"pytorch/linux-64/{p.file}") for p in locked.packages]
    assert cuda.fit(replace(locked, packages=packages)) == Fit("12.4", 525, 550, "5.0", "10.0")


def test_arm_wheels_start_at_ampere():
    locked = environment("torch 2.9.0+cu126", platform="linux/arm64")
    assert cuda.fit(locked).least_capability == "8.0"


def test_a_rocm_build_is_for_gpus(cache):
    locked = environment("torch 2.9.0+rocm6.4")
    assert (cuda.fit(locked), gpu_warnings.on_gpus(Resources(gpus=1), locked, cache)) == (
        None,
        None,
    )


def test_an_earlier_lock_without_infiniband_is_pointed_out_for_several_nodes(cache):
    locked = environment("torch 2.9.0+cu126")
    assert gpu_warnings.on_gpus(Resources(gpus=1), locked, cache) is None
    assert "libibverbs1" in gpu_warnings.on_gpus(Resources(gpus=1, nodes=2), locked, cache)
