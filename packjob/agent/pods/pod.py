"""A Kubernetes pod's share of a unit: what a batch script and its launcher do elsewhere.

It starts in the batch's folder on the claim. Its index in its Job tells its unit and its place.
"""

from __future__ import annotations

import os
import signal
import time
from pathlib import Path

from .. import restarts, steps
from ..process import logs, ranks
from ..protocol import (
    AGAIN,
    AGENT_FAILED,
    CANCELLED,
    EXIT_RECORD,
    RESTARTS_VARIABLE,
    RESULTS,
    UNIT_VARIABLE,
    incomplete,
)
from ..records import Cause, Exit
from ..storage import outputs
from ..task import Task, unit_at
from .agents import Agents
from .index_mapping import IndexMapping
from .pod_group import Hand, PodGroup


def main(task_file: Path, arguments: list[str]) -> int:
    seating = IndexMapping.parse(arguments)
    number, place = divmod(int(os.environ["JOB_COMPLETION_INDEX"]), seating.pods)
    cancelled = Path(CANCELLED).read_text().split() if Path(CANCELLED).exists() else []
    if str(seating.position + number) in cancelled:
        return 0
    folder = Path.cwd()
    if seating.units:
        name = unit_at(task_file, number)
        folder, os.environ[UNIT_VARIABLE] = (folder / seating.units / name).resolve(), name
    if (folder / EXIT_RECORD).exists():  # its group has given it up
        return 0
    task = Task.load(task_file, os.environ.get(UNIT_VARIABLE))
    (folder / "scratch" / RESULTS).mkdir(parents=True, exist_ok=True)
    with logs.copied(folder, is_shared=True) as streams:
        agents = Agents(task_file.parent, folder / "scratch", streams)
        pod = _Pod(task, folder, agents, seating.first + place, streams[2] or 2)
        code = pod.follow(seating.leader_of(number)) if pod.member else pod.lead()
    if pod.has_finished:
        outputs.deliver(folder / "scratch", folder)
    return code


class _Pod:
    def __init__(self, task: Task, folder: Path, agents: Agents, member: int, log: int) -> None:
        self._task, self._folder, self._agents, self._log = task, folder, agents, log
        self._scratch, self._started = folder / "scratch", time.time()
        self._size = task.tasks if task.roles else task.nodes
        each = task.tasks // self._size
        self._ranks = range(member * each, (member + 1) * each)
        self._are_tied = not task.roles  # replicas have a leader of their own to stop them
        self._password = f"{task.env['PACKJOB_RUN']} {task.unit}"
        self.member, self.has_finished = member, False
        # For a unit that was stopped from outside.
        self._cut_short = AGAIN if task.restarts else 128 + signal.SIGTERM

    def lead(self) -> int:
        crew = PodGroup(self._size, self._password)
        if missing := crew.gather(self._is_worth_waiting):
            code = self._give_up(missing)
        else:
            code, record = self._work(crew)
            # A pod that is evicted is started again, whatever the job's handler has done.
            if record and record.cause == Cause.SIGNAL and self._task.restarts:
                code = AGAIN
            elif record:
                self.has_finished = not record.goes_on
        crew.tell(end=code)
        return code

    def follow(self, leader: str) -> int:
        hand = Hand.join(leader, self.member, self._password, self._is_worth_waiting)
        if hand is None:
            return self._give_up([0])

        def report(code: int) -> None:
            hand.report(code or (self._cut_short if self._agents.is_leaving else 0))

        self._agents.on_leaving = hand.leave
        while (order := hand.order()) and "end" not in order:
            self._agents.on_leaving = lambda: None  # the first pod winds up the whole unit
            if "run" in order:
                self._agents.run(self._ranks, order["run"], self._are_tied, report)
            else:
                self._agents.stop()
        self._agents.stop()
        self._agents.wait()
        return int(order.get("end", self._cut_short))

    def _work(self, crew: PodGroup) -> tuple[int, Exit | None]:
        earlier = restarts.count_start(self._scratch / "starts", str(self._task.attempt))
        codes: list[int | None] = []

        def hear(code: int | None) -> None:
            codes.append(code)
            if code is None or (code and self._are_tied):
                crew.tell(stop=True)
                self._agents.stop()

        def step(verb: str, env: dict[str, str]) -> None:
            env = {**env, RESTARTS_VARIABLE: str(earlier)}
            if verb == "run":
                crew.tell(run=env)
                self._agents.run(self._ranks, env, self._are_tied, crew.report)
                crew.await_reports(hear)
            else:
                codes.append(self._agents.call(verb, env))

        path = self._scratch / RESULTS / EXIT_RECORD
        last = Exit.load(path)  # of an earlier start
        if self._task.tasks == 1:  # its agent does the repeats itself
            step("run", {})
        else:
            steps.run_repeats(
                self._task.repeats, self._scratch, step, lambda: self._agents.is_leaving
            )
        record = Exit.load(path)
        if record is None or record == last:
            return self._cut_short if self._agents.is_leaving else AGENT_FAILED, None
        return codes[-1] or 0, record

    def _is_worth_waiting(self) -> bool:
        is_early = time.time() < self._started + self._task.deadline_s
        return is_early and not (self._agents.is_leaving or (self._folder / EXIT_RECORD).exists())

    def _give_up(self, missing: list[int]) -> int:
        task = self._task
        if self._agents.is_leaving:
            return self._cut_short
        if not (path := self._folder / EXIT_RECORD).exists():
            names = [task.name_of(member * len(self._ranks)) for member in missing]
            problem, times = incomplete(task.deadline_s, names), (self._started, time.time())
            os.write(self._log, f"packjob: {problem}\n".encode())
            Exit(task.unit, task.attempt, AGENT_FAILED, problem, ranks.host(), *times).save(path)
        return AGENT_FAILED
