"""A job of the stand-in, or an element of an array: its script really runs, on this machine."""

import math
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.integration.lsf.request import Request

TERMINATE_INTERVAL_S = 2
REASONS = {
    "TERM_OWNER": "job killed by owner",
    "TERM_REQUEUE_OWNER": "job killed and requeued by owner",
    "TERM_ORPHAN_SYSTEM": "the orphan job was automatically terminated by LSF",
    "TERM_RUNLIMIT": "job killed after reaching LSF run time limit",
    "TERM_MEMLIMIT": "job killed after reaching LSF memory usage limit",
}
# Apptainer as root mounts by itself, which a container that runs the tests may not allow.
_NOBODY = ("unshare", "--map-user=65534", "--map-group=65534")


@dataclass
class Job:
    id: int
    index: int
    request: Request
    script: Path
    cwd: str
    env: dict
    stat: str
    exit_reason: str = ""
    pend_reason: str = ""
    given: dict = field(default_factory=dict)  # each host's GPUs
    process: subprocess.Popen | None = None
    due: list = field(default_factory=list)  # signals, each after its time

    @property
    def name(self):
        return f"{self.id}[{self.index}]" if self.index else str(self.id)

    @property
    def has_ended(self):
        return self.stat in ("DONE", "EXIT")

    def start(self, given):
        self.stat, self.given = "RUN", given
        self._deadline = time.monotonic() + 60 * (self.request.minutes or math.inf)
        first, options = next(iter(given)), self.request.options
        env = self.env | {
            "LSB_JOBID": str(self.id),
            "LSB_JOBINDEX": str(self.index),
            "LSB_HOST": first,
            "LSB_MCPU_HOSTS": "".join(f"{host} {self.request.slots} " for host in given),
            "LS_SUBCWD": self.cwd,
        }
        if given[first]:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, given[first]))
            env["PACKJOB_PRETEND_GPUS"] = "1"
        command = (
            self._in_docker(env) if options.app or options.a else [*_NOBODY, "sh", self.script]
        )
        with self._spool.open("w") as spool:
            self.process = subprocess.Popen(
                command,
                cwd=self.cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=spool,
                stderr=spool,
                start_new_session=True,
            )

    def send(self, number):
        """To each of its processes."""
        with suppress(psutil.Error):
            top = psutil.Process(self.process.pid)
            if self.request.options.app or self.request.options.a:
                inside = ["docker", "exec", self._container, "sh", "-c", f"kill -{number:d} -1"]
                subprocess.run(inside, capture_output=True)
                return
            for process in [top, *top.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.send_signal(number)

    def terminate(self, reason):
        self.exit_reason = f"{reason}: {REASONS[reason]}"
        if self.stat != "RUN":
            self.stat = "EXIT"
            return
        first = signal.SIGUSR2 if reason == "TERM_RUNLIMIT" else signal.SIGINT
        numbers = enumerate([first, signal.SIGTERM, signal.SIGKILL])
        self.due = [(time.monotonic() + n * TERMINATE_INTERVAL_S, each) for n, each in numbers]

    def tend(self):
        if (code := self.process.poll()) is not None:
            self._end(code)
        elif self.due and self.due[0][0] <= time.monotonic():
            self.send(self.due.pop(0)[1])
        elif time.monotonic() > self._deadline and not self.exit_reason:
            self.terminate("TERM_RUNLIMIT")

    def _end(self, code):
        """Its file is filled only now."""
        options, self.given, self.due = self.request.options, {}, []
        outcome = f"Exited with exit code {code}." if code else "Successfully completed."
        reason = f"{self.exit_reason}.\n" * bool(self.exit_reason)
        report = Path(
            self.cwd, options.oo.replace("%J", str(self.id)).replace("%I", str(self.index))
        )
        with suppress(OSError):
            report.write_text(
                f"{self.script.read_text()}\n{reason}{outcome}\n{self._spool.read_text()}"
            )
        asks_again = str(code) in options.Q.split() and not self.exit_reason
        if asks_again or "REQUEUE" in self.exit_reason:
            self.stat, self.exit_reason = "PEND", ""
        else:
            self.stat = "EXIT" if code or self.exit_reason else "DONE"

    def _in_docker(self, env):
        """As a profile with image($LSB_CONTAINER_IMAGE) does, that mounts the tests' files.

        With `-a docker(IMAGE)`, it mounts only the script and LSF_DOCKER_VOLUMES.
        """
        if named := self.request.options.a:
            image = named.removeprefix("docker(").removesuffix(")")
            volumes = [f"{self.script}:{self.script}", *env["LSF_DOCKER_VOLUMES"].split()]
        else:
            image = self.request.options.env.removeprefix("all, LSB_CONTAINER_IMAGE=")
            volumes = ["{0}:{0}".format(self.script.parents[2])]
        flags = ["--rm", "--init", "--network=host", f"--name={self._container}"]
        flags += [*(f"--volume={volume}" for volume in volumes), f"--workdir={self.cwd}"]
        return [
            "docker",
            "run",
            *flags,
            *(f"--env={name}" for name in env),
            image,
            "sh",
            self.script,
        ]

    @property
    def _container(self):
        return f"lsf-{self.script.parents[2].name}-{self.id}-{self.index}"

    @property
    def _spool(self):
        return self.script.with_suffix(f".{self.index}.out")
