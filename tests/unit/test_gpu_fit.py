import pytest

from packjob.agent.gpus import Fit, Gpu
from packjob.build.lock import cuda
from packjob.pins import Environment, Package, Python
from packjob.spec.resources import Resources
from packjob.spec.tables import gpus
from packjob.submit import gpu_warnings

CUDA_13 = Fit("13.2", 580, 595, "7.5", "13.0")


def environment(*files):
    """Wheels as NAME VERSION, and conda packages as NAME VERSION BUILD."""
    packages = [
        Package("conda" if build else "pypi", name, version, "-".join(words), "0" * 64)
        for words in map(str.split, files)
        for name, version, *build in [words]
    ]
    python = Python("3.12.1", "site-packages")
    return Environment("default", "", python, packages, cuda=cuda.version(packages, {}))


@pytest.mark.parametrize(
    ("files", "fit"),
    [
        (["torch 2.16.0", "nvidia-cuda-runtime 13.2.51", "nvidia-cublas 13.4.0"], CUDA_13),
        (["torch 2.8.0", "nvidia-cuda-runtime-cu12 12.8.90"], Fit("12.8", 525, 570, "7.0", "13.0")),
        (["torch 2.0.1", "nvidia-cuda-runtime-cu11 11.7.99"], Fit("11.7", 450, 515, "3.7", "9.0")),
        (["torch 2.1.0+cu118"], Fit("11.8", 450, 520, "3.7", "10.0")),
        (["pytorch 2.7.1 cuda129_mkl"], Fit("12.9", 525, 575, "7.0", None)),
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
