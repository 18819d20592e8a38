"""What a GPU job gets of a node's drivers. The files on the mini cluster's node are stand-ins."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from packjob.sites import probe
from tests.integration.toys import wheel

LIBRARIES = ["libEGL_nvidia.so.0", "libdxcore.so", "libnvcuvid.so.1", "libnvoptix.so.1"]
FILES = [
    *("/dev/dri/renderD128", "/dev/dxg", "/dev/kfd", "/usr/lib/wsl/drivers/a.inf"),
    *("/usr/share/glvnd/egl_vendor.d/10_nvidia.json", "/usr/share/nvidia/nvoptix.bin"),
]
MANIFEST = "/usr/share/vulkan/icd.d/nvidia_icd.x86_64.json"
# It does on the CPU what the kernel is to do, if it is called as the driver's manual says.
DRIVER = """
typedef unsigned long long pointer;
static unsigned memory[256];
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = 7; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = memory; return device != 7; }
int cuCtxSetCurrent(void *context) { return context != memory; }
int cuModuleLoadData(void **module, char *text) { *module = text; return ERROR; }
int cuModuleGetFunction(void **function, void *module, char *name) { *function = module; return 0; }
int cuMemAlloc_v2(pointer *at, unsigned long size) { *at = (pointer)memory; return size != 1024; }
int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned b,
                   unsigned c, unsigned shared, void *stream, void **arguments, void **extra) {
    for (unsigned n = 0; n < threads; n++) ((unsigned *)*(pointer *)arguments[0])[n] = n * n;
    return !function;
}
int cuMemcpyDtoH_v2(volatile char *to, pointer from, unsigned long size) {
    while (size--) to[size] = ((char *)from)[size];
    return 0;
}
"""


@contextmanager
def node_with(cluster, tmp, libraries, **programs):
    """Gives a site whose node lists these libraries, which are in the shared folder `tmp`."""
    listing = "".join(f"\t{name} (libc6,x86-64) => {tmp}/{name}\n" for name in libraries)
    for name, script in (programs | {"ldconfig": f"echo '{listing}'"}).items():
        (tmp / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp / name).chmod(0o755)
    setup = {"node": [f"PATH={tmp}:$PATH", "export ROCR_VISIBLE_DEVICES=1"]}
    yield cluster.variant("drivers", setup=setup, slurm={"constraint": "a100"})


@pytest.fixture
def folder(barrier):
    barrier.folder.chmod(0o777)
    return barrier.folder


def test_a_job_gets_the_video_graphics_wsl_and_amd_files(cluster, plain, folder):
    make = 'for path; do mkdir -p "${path%/*}" && touch "$path"; done'
    cluster.ask("sh", "-ec", make, "sh", *FILES, MANIFEST, on="node2", user="root")
    manifest = f"""echo '{{"library_path" : "/usr/lib64/libGLX_nvidia.so.0"}}' >{MANIFEST}"""
    cluster.ask("sh", "-c", manifest, on="node2", user="root")
    for name in [*LIBRARIES, "libEGL.so.1"]:
        (folder / name).touch()
    look = f"ls /usr/local/nvidia/lib64; ls {' '.join(FILES)}; cat {MANIFEST}"
    look += "; printenv ROCR_VISIBLE_DEVICES"
    programs = {"nvidia-modprobe": f'echo "$@" >{folder}/loaded'}
    try:
        with node_with(cluster, folder, [*LIBRARIES, "libEGL.so.1"], **programs) as site:
            told = plain()("submit", "--site", site, "--gpus=1", "--wait", "sh", "-c", look).stdout
    finally:
        cluster.ask(
            "rm", "-r", *FILES, MANIFEST, "/dev/dri", "/usr/lib/wsl", on="node2", user="root"
        )
    assert told.splitlines() == [*LIBRARIES, *FILES, '{"library_path" : "libGLX_nvidia.so.0"}', "1"]
    assert (folder / "loaded").read_text() == "-u -c=0\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("error", "status", "detail"),
    [
        (0, "ok", "right results"),
        (218, "failed", "cuModuleLoadData failed with CUDA error 218"),
    ],
)
def test_site_check_runs_a_kernel(cluster, newcomer, folder, error, status, detail):
    build = ["gcc", "-shared", "-fPIC", "-nostdlib", f"-DERROR={error}", "-xc", "-"]
    subprocess.run([*build, "-o", folder / "libcuda.so.1"], input=DRIVER, text=True, check=True)
    with node_with(cluster, folder, ["libcuda.so.1"]) as site:
        told = newcomer()("site", "check", site, "--gpus=1", "--json", code=int(bool(error))).stdout
    last = json.loads(told)["checks"][-1]
    assert (last["check"], last["status"], detail in last["detail"]) == (
        "computation",
        status,
        True,
    )


@pytest.mark.exhaustive
def test_nvidias_assembler_accepts_the_kernel(plain):
    user = plain().write({"requirements.txt": "nvidia-cuda-nvcc-cu12", "kernel.ptx": probe.KERNEL})
    ptxas = "/opt/env/lib/python*/site-packages/nvidia/cuda_nvcc/bin/ptxas"
    user(
        "run",
        "sh",
        "-c",
        f"for sm in 60 90 120; do {ptxas} -arch=sm_$sm kernel.ptx -o $sm || exit; done",
    )
    assert user.outputs.keys() == {"60", "90", "120"}


def test_a_lock_with_nccl_can_load_infinibands_library(plain):
    files = wheel("nvidia-nccl-cu12", "2.21") | {
        "requirements.txt": "-f wheels\n--no-index\nnvidia-nccl-cu12"
    }
    load = (
        "import ctypes, os; ctypes.CDLL('libibverbs.so.1'); print(os.listdir('/etc/libibverbs.d'))"
    )
    assert "mlx5.driver" in plain().write(files).prints(load)
