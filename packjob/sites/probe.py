"""Print the job's shared memory and first GPU as JSON. `site check` runs this in the image."""

import json
import shutil
import subprocess

from packjob.agent import gpus


def first_gpu() -> dict[str, str | None] | None:
    for gpu in gpus.visible():
        query = [f"--id={gpu.uuid}", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        mib = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True).stdout.strip()
        memory = f"{mib}M" if mib.isdecimal() else None
        return {
            "name": gpu.name,
            "capability": gpu.capability,
            "memory": memory,
            "driver": gpu.driver,
        }
    return None


if __name__ == "__main__":
    shared_memory_mib = shutil.disk_usage("/dev/shm").total >> 20
    print(json.dumps({"shared_memory_mib": shared_memory_mib, "gpu": first_gpu()}))
