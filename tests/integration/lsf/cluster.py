"""A stand-in for LSF, made from its manuals: two hosts, two queues, and the commands' answers."""

import itertools
import json
import re
import signal
import threading

from packjob.backends.mini.service import ca_certificates
from tests.integration.lsf import request
from tests.integration.lsf.job import Job
from tests.integration.lsf.request import RefusedError

SLOTS, MEMORY_MIB = 8, 64 << 10
GPUS = {"host-a": ["TeslaT4"] * 4, "host-b": ["A100_SXM4_80GB"] * 2}
QUEUES = {"normal": None, "short": 30}  # each one's limit in minutes


class Cluster:
    def __init__(self, folder, sites):
        self._sites = sites
        self.keys = {"scheduler": "lsf", "store": f"{folder}/store", "node_cache": str(folder)}
        self.keys["mounts"] = ca_certificates()[1]
        self.bin, self.spool = folder / "bin", folder / "spool"
        self.jobs, self.calls, self.largest_array, self.is_down = [], [], 1000, False
        self.lock, self._ids = threading.RLock(), itertools.count(101)

    def variant(self, name, **keys):
        self._sites.mkdir(parents=True, exist_ok=True)
        (self._sites / f"{name}.yaml").write_text(json.dumps(self.keys | keys))
        return name

    def answer(self, program, words, stdin, cwd, env):
        self.calls.append(program)
        if self.is_down:
            return 255, "LSF is down. Please wait ..."
        with self.lock:
            if program == "bsub":
                return self._bsub(words, stdin, cwd, env)
            return getattr(self, program)(*words)

    def named(self, name):
        return [job for job in self.jobs if name in (job.name, str(job.id))]

    def forget(self):
        """As after CLEAN_PERIOD."""
        with self.lock:
            self.jobs = [job for job in self.jobs if not job.has_ended]

    def dispatch(self):
        with self.lock:
            for job in self.running():
                job.tend()
            for job in (job for job in self.jobs if job.stat == "PEND"):
                if job.request.options.ti and self._is_orphan(job):
                    job.terminate("TERM_ORPHAN_SYSTEM")
                    continue
                job.pend_reason = self._turn(job) or self._place(job)

    def bjobs(self, *words):
        (_, _, fields, _), ids = words[:4], words[4:]
        assert words[:4] == ("-a", "-o", fields, "-json")
        jobs = [job for name in ids for job in self.named(name)] if ids else self.jobs
        records = [{name.upper(): _field(job, name) for name in fields.split()} for job in jobs]
        records += [
            {"JOBID": n, "ERROR": f"Job <{n}> is not found"} for n in ids if not self.named(n)
        ]
        return 0, json.dumps({"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records})

    def bkill(self, *words):
        name, ids = (words[1], words[2:]) if words[0] == "-s" else (None, words)
        live = {job.name: job for job in self.jobs if not job.has_ended}
        late = [each for each in ids if each not in live]
        for job in filter(None, map(live.get, ids)):
            if name and job.stat == "RUN":
                job.send(signal.Signals[f"SIG{name}"])
            else:
                job.terminate("TERM_OWNER")
        return 255 * bool(late), "\n".join(f"Job <{n}>: Job has already finished" for n in late)

    def brequeue(self, name):
        self.named(name)[0].terminate("TERM_REQUEUE_OWNER")
        return 0, f"Job <{name}> is being requeued"

    def bparams(self, _):
        return 0, f"lsb.params configuration\n\tMAX_JOB_ARRAY_SIZE = {self.largest_array}"

    def bhosts(self, *words):
        if "-gpu" not in words:
            return 0, "\n".join(["master 0", *(f"{host} {SLOTS}" for host in GPUS)])
        rows = [
            f"{host * (number == 0):12} {number} {model} 0M 0M 0 0 0 0"
            for host, models in GPUS.items()
            for number, model in enumerate(models)
        ]
        return 0, "\n".join(["HOST_NAME GPU_ID MODEL MUSED MRSV NJOBS RUN SUSP RSV", *rows])

    def lshosts(self, _):
        rows = [f"{host} X86_64 Intel 60.0 {SLOTS} {MEMORY_MIB >> 10}G 4G Yes ()" for host in GPUS]
        return 0, "\n".join(
            ["HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES", *rows]
        )

    def bqueues(self, flag, name=None):
        if name is None:
            return 0, "".join(self.bqueues(flag, each)[1] for each in QUEUES)
        limit = QUEUES.get(name)
        return 0, f"QUEUE: {name}\n" + f"\n RUNLIMIT\n {limit}.0 min\n" * bool(limit)

    def _bsub(self, words, script, cwd, env):
        try:
            self._check(asked := request.parse(script, words))
        except RefusedError as error:
            return 255, f"{error}. Job not submitted."
        number, queue = next(self._ids), asked.options.q
        (path := self.spool / f"{number}.shell").write_text(script)
        path.with_suffix(".env").write_text(json.dumps(env))
        stat = "PSUSP" if asked.options.H else "PEND"
        self.jobs += [Job(number, index, asked, path, cwd, env, stat) for index in asked.indexes]
        return 0, f"Welcome to the cluster.\nJob <{number}> is submitted to queue <{queue}>."

    def _check(self, asked):
        if (queue := asked.options.q) not in QUEUES:
            raise RefusedError(f"{queue}: No such queue")
        if QUEUES[queue] and (asked.minutes or 0) > QUEUES[queue]:
            raise RefusedError("RUNLIMIT: Cannot exceed queue's hard limit(s)")
        if asked.options.n > SLOTS * len(GPUS):
            raise RefusedError("Too many processors requested")
        if asked.indexes[-1] > self.largest_array:
            raise RefusedError("Job array index too large")
        for _, name, is_paired in _conditions(asked):
            if not self.named(name):
                raise RefusedError("No matching job found")
            if is_paired and len(self.named(name)) != len(asked.indexes):
                raise RefusedError("Job array dependency needs arrays of the same size")

    def running(self):
        return [job for job in self.jobs if job.stat == "RUN"]

    def _awaited(self, job):
        """Yields each job that this one waits for, and whether it has to succeed."""
        for kind, name, is_paired in _conditions(job.request):
            others = (it for it in self.named(name) if not is_paired or it.index == job.index)
            yield from ((other, kind == "done") for other in others)

    def _is_orphan(self, job):
        return any(must_succeed and it.stat == "EXIT" for it, must_succeed in self._awaited(job))

    def _turn(self, job):
        asked = job.request
        if not all(it.stat == "DONE" if must else it.has_ended for it, must in self._awaited(job)):
            return "Job dependency condition not satisfied;"
        if asked.at_once and sum(other.id == job.id for other in self.running()) >= asked.at_once:
            return "The job array has reached its running element limit;"
        return ""

    def _place(self, job):
        asked, given = job.request, {}
        for host in (asked.options.m or " ".join(GPUS)).split():
            others = [other for other in self.running() if host in other.given]
            taken = {number for other in others for number in other.given[host]}
            free = [
                number
                for number, model in enumerate(GPUS[host])
                if number not in taken
                and model.lower().startswith(asked.gpu.get("gmodel", "").lower())
            ]
            if (
                sum(each.request.slots for each in [job, *others]) <= SLOTS
                and sum(each.request.memory_mib for each in [job, *others]) <= MEMORY_MIB
                and len(free) >= asked.gpus
            ):
                given[host] = free[: asked.gpus]
            if len(given) == asked.hosts:
                job.start(given)
                return ""
        return "Not enough hosts to meet the job's resource requirements;"


def _conditions(asked):
    texts = asked.options.w.split(" && ") if asked.options.w else []
    return [re.fullmatch(r"(ended|done)\((\d+(?:\[\d+])?)(\[\*])?\)", it).groups() for it in texts]


def _field(job, name):
    own = {"jobid": job.id, "jobindex": job.index, "sub_cwd": job.cwd}
    return str(own[name] if name in own else getattr(job, name))
