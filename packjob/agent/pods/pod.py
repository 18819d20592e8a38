"""Run a Kubernetes pod's part of a unit, as a batch script and its launcher do elsewhere.

The pod starts in the batch's folder on the volume. Its completion index gives its unit and rank.
"""

from __future__ import annotations

import os
import signal
import time
from pathlib import Path

from .. import repeat_loop, restarts
from ..process import logs, ranks
from ..protocol import (
    AGAIN,
    AGENT_FAILED,
    CANCELLED,
    EXIT_RECORD,
    RECEIVE_SCRIPT,
    RESTARTS_VARIABLE,
    RESULTS,
    UNIT_VARIABLE,
    incomplete_group,
)
from ..records import Cause, Exit
from ..storage import outputs, received
from ..task import Task, unit_at
from .agents import Agents
from .index_mapping import IndexMapping
from .pod_group import Follower, PodGroup


def main(task_file: Path, arguments: list[str]) -> int:
    mapping = IndexMapping.parse(arguments)
    number, place = divmod(int(os.environ["JOB_COMPLETION_INDEX"]), mapping.pods)
    cancelled = Path(CANCELLED).read_text().split() if Path(CANCELLED).exists() else []
    if str(mapping.position + number) in cancelled:
        return 0
    folder = Path.cwd()
    if mapping.units:
        name = unit_at(task_file, mapping.offset + number)
        folder, os.environ[UNIT_VARIABLE] = (folder / mapping.units / name).resolve(), name
    if (folder / EXIT_RECORD).exists():  # its group has failed without it
        return 0
    task = Task.load(task_file, os.environ.get(UNIT_VARIABLE))
    (folder / "scratch" / RESULTS).mkdir(parents=True, exist_ok=True)
    with logs.tee(folder, is_shared=True) as streams:
        agents = Agents(task_file.parent, folder / "scratch", streams)
        pod = _Pod(task, task_file.parent, folder, agents, mapping.first + place, streams[2] or 2)
        code = pod.follow(mapping.leader_of(number)) if pod.member else pod.lead()
    if pod.has_finished:
        outputs.deliver(folder / "scratch", folder)
    return code


class _Pod:
    def __init__(
        self, task: Task, submitted: Path, folder: Path, agents: Agents, member: int, log: int
    ) -> None:
        self._submitted = submitted
        self._task, self._folder, self._agents, self._log = task, folder, agents, log
        self._scratch, self._started = folder / "scratch", time.time()
        self._size = task.tasks if task.roles else task.nodes
        each = task.tasks // self._size
        self._ranks = range(member * each, (member + 1) * each)
        self._stop_on_failure = not task.roles  # replicas are stopped by their leader
        self._group_id = f"{task.env['PACKJOB_RUN']} {task.unit}"
        self.member, self.has_finished = member, False
        # The exit code of a unit that was stopped from outside.
        self._stopped_code = AGAIN if task.restarts else 128 + signal.SIGTERM

    def lead(self) -> int:
        """Run the unit as its first pod, and return the exit code."""
        group = PodGroup(self._size, self._group_id)
        if missing := group.await_members(self._should_wait):
            code = self._fail_incomplete(missing)
        else:
            code, record = self._run_unit(group)
            # A pod that is evicted is started again, whatever the job's handler has done.
            if record and record.cause == Cause.SIGNAL and self._task.restarts:
                code = AGAIN
            elif record:
                self.has_finished = not record.goes_on
        group.broadcast(end=code)
        return code

    def follow(self, leader: str) -> int:
        """Run this pod's tasks whenever the first pod says so, and return the exit code."""
        follower = Follower.join(leader, self.member, self._group_id, self._should_wait)
        if follower is None:
            return self._fail_incomplete([0])

        def report(code: int) -> None:
            follower.report(code or (self._stopped_code if self._agents.is_terminating else 0))

        self._agents.on_termination = follower.disconnect
        while (message := follower.receive()) and "end" not in message:
            self._agents.on_termination = lambda: None  # the first pod now stops the whole unit
            if "run" in message:
                self._agents.run(self._ranks, message["run"], self._stop_on_failure, report)
            else:
                self._agents.stop()
        self._agents.stop()
        self._agents.wait()
        return int(message.get("end", self._stopped_code))

    def _run_unit(self, group: PodGroup) -> tuple[int, Exit | None]:
        """Run all repeats. Return the exit code, and the unit's record if this start wrote one."""
        earlier = restarts.count_start(self._scratch / "starts", str(self._task.attempt))
        codes: list[int | None] = []
        if self._task.receives:
            received.fill(self._submitted.parent / RECEIVE_SCRIPT, self._folder, self._task.unit)

        def on_report(code: int | None) -> None:
            codes.append(code)
            if code is None or (code and self._stop_on_failure):
                group.broadcast(stop=True)
                self._agents.stop()

        def step(verb: str, env: dict[str, str]) -> None:
            env = {**env, RESTARTS_VARIABLE: str(earlier)}
            if verb == "run":
                group.broadcast(run=env)
                self._agents.run(self._ranks, env, self._stop_on_failure, group.report)
                group.await_reports(on_report)
            else:
                codes.append(self._agents.call(verb, env))

        path = self._scratch / RESULTS / EXIT_RECORD
        last = Exit.load(path)  # of an earlier start
        if self._task.tasks == 1:  # its agent does the repeats itself
            step("run", {})
        else:
            repeat_loop.run_repeats(
                self._task.repeats, self._scratch, step, lambda: self._agents.is_terminating
            )
        record = Exit.load(path)
        if record is None or record == last:
            return self._stopped_code if self._agents.is_terminating else AGENT_FAILED, None
        return codes[-1] or 0, record

    def _should_wait(self) -> bool:
        is_early = time.time() < self._started + self._task.deadline_s
        return is_early and not (
            self._agents.is_terminating or (self._folder / EXIT_RECORD).exists()
        )

    def _fail_incomplete(self, missing: list[int]) -> int:
        """Record that some pods did not start in time, and return the exit code."""
        task = self._task
        if self._agents.is_terminating:
            return self._stopped_code
        if not (path := self._folder / EXIT_RECORD).exists():
            names = [task.name_of(member * len(self._ranks)) for member in missing]
            problem, times = incomplete_group(task.deadline_s, names), (self._started, time.time())
            os.write(self._log, f"packjob: {problem}\n".encode())
            Exit(task.unit, task.attempt, AGENT_FAILED, problem, ranks.host(), *times).save(path)
        return AGENT_FAILED
