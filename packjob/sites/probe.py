"""Print what a job has, and try its first GPU. `site check` runs this in the image."""

import ctypes
import json
import shutil

from packjob.agent import gpus

THREADS = 256
# Each thread stores the square of its number. The driver compiles this for the GPU at hand.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 output) {
    .reg .u32 number, result;
    .reg .u64 address;
    ld.param.u64 address, [output];
    cvta.to.global.u64 address, address;
    mov.u32 number, %tid.x;
    mul.lo.u32 result, number, number;
    mad.wide.u32 address, number, 4, address;
    st.global.u32 [address], result;
    ret;
}
"""


def first_gpu() -> dict[str, str | None] | None:
    for gpu in gpus.visible():
        sizes = {
            row[0]: row[-1].removesuffix(" MiB")
            for row in gpus.query(gpus.run_here, "memory.total")
        }
        mib = sizes.get(gpu.uuid, "")
        return {
            "name": gpu.name,
            "capability": gpu.capability,
            "memory": f"{mib}M" if mib.isdecimal() else None,
            "driver": gpu.driver,
        }
    return None


def computation() -> dict[str, str | None] | None:
    """Run the kernel, and return its problem, if any. Return None without NVIDIA's driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit  # noqa: B018 (the mini clusters' stand-in has no functions)
    except (OSError, AttributeError):
        return None
    device, memory = ctypes.c_int(), ctypes.c_uint64()
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    results = (ctypes.c_uint32 * THREADS)()
    size, pointer = ctypes.c_size_t(ctypes.sizeof(results)), ctypes.byref
    for name, *given in (
        ("cuInit", 0),
        ("cuDeviceGet", pointer(device), 0),
        ("cuDevicePrimaryCtxRetain", pointer(context), device),
        ("cuCtxSetCurrent", context),
        ("cuModuleLoadData", pointer(module), KERNEL),
        ("cuModuleGetFunction", pointer(function), module, b"square"),
        ("cuMemAlloc_v2", pointer(memory), size),
        ("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, arguments, None),
        ("cuMemcpyDtoH_v2", results, memory, size),
    ):
        if not hasattr(driver, str(name)):
            return {"problem": f"the driver has no {name}"}
        if code := getattr(driver, str(name))(*given):
            return {"problem": f"{name} failed with CUDA error {code}"}
    is_right = list(results) == [number * number for number in range(THREADS)]
    return {"problem": None if is_right else "its results are wrong"}


if __name__ == "__main__":
    facts = {
        "shared_memory_mib": shutil.disk_usage("/dev/shm").total >> 20,
        "gpu": first_gpu(),
        "amd_gpus": gpus.count_amd(gpus.run_here),
        "computation": computation(),
    }
    print(json.dumps(facts))
