"""Time and memory to build every layer, against `pip install` and `tar | gzip` of the same wheels.

Both start from files on disk. The arguments are the requirements.
"""

import json
import platform
import sys

from benchmarks.bench import installed

USUAL = ["numpy", "scipy", "pandas", "pyarrow", "jaxlib", "scikit-learn"]
PEER = (
    '"$0" install --no-index --no-deps --target ../site ../wheels/* && tar -czf ../site.tgz ../site'
)


def main() -> None:
    with installed() as bench:
        project, cache, wheels = (bench.folder / name for name in ("project", "cache", "wheels"))
        python = "{}.{}".format(*platform.python_version_tuple())
        (project / "packjob.yaml").write_text(f"environment: {{python: {python}}}")
        (project / "requirements.txt").write_text("\n".join(sys.argv[1:] or USUAL))
        build = [bench.program("packjob"), "build"]
        figures = {"packjob, with lock and download": bench.seconds_and_memory([*build])}

        bench.forget_what_was_built()
        figures["packjob"] = bench.seconds_and_memory([*build, "--offline"])
        figures["packjob, the SIF of that"] = bench.seconds_and_memory([*build, "-o", "../a.sif"])

        wheels.mkdir()
        (locked,) = json.loads((project / "packjob.lock").read_text())["environments"]
        for package in locked["packages"]:
            if package["source"] == "pypi":
                (wheels / package["file"]).hardlink_to(cache / "blobs" / package["sha256"])
        peer = bench.seconds_and_memory(["sh", "-c", PEER, bench.program("pip")])

        print(f"{sum(wheel.stat().st_size for wheel in wheels.iterdir()) >> 20} MiB of wheels")
        for name, (seconds, memory) in {"pip, tar and gzip": peer, **figures}.items():
            print(
                f"{name:<32} {seconds:6.1f} s {seconds / peer[0]:5.2f} x"
                f" {memory >> 20:6} MiB {memory / peer[1]:5.2f} x"
            )


if __name__ == "__main__":
    main()
