"""The base class of the backends that submit a script for each job or job array."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Generic, TypeVar

from packjob.agent.protocol import STDERR
from packjob.backends import submit_once
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.batch import arrays, conditions, scripts
from packjob.backends.batch.conditions import Condition, Conditions
from packjob.backends.batch.status import StatusReader
from packjob.backends.dependencies import Dependency
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import JobTemplate
from packjob.errors import PackjobError
from packjob.runtimes import entry
from packjob.transport import process
from packjob.transport.base import NOT_FOUND, Transport

Reader = TypeVar("Reader", bound=StatusReader)

# The login node's variables that a scheduler's programs and a site's wrappers need.
_LOGIN_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG"),
    *("KRB5CCNAME", "MODULEPATH"),
)


class BatchBackend(Backend, Generic[Reader]):
    # These schedulers signal all of a job's processes, also the FUSE program that serves a SIF.
    capabilities = Capabilities(takes_sif=False, has_exclusive=True, orders_steps=True)
    reader_class: type[Reader]
    submit_variables: Sequence[str]  # patterns for the variables that the submit command needs

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._reader = cache(partial(self.reader_class, transport))  # by folder

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._reader(folder).statuses(handles)

    def _advice(self, refusal: str) -> str:
        return "`packjob why` may tell what fits; `packjob submit --dry-run` shows what was sent."

    @abstractmethod
    def _dependency(self, condition: Condition) -> str:
        """Return a condition in the scheduler's syntax, or no text if it is empty."""

    def _conditions(self, job: JobTemplate, folder: str) -> Conditions | None:
        def ids_of(earlier: Dependency) -> dict[int, str]:
            (reader := self._reader(earlier.folder(folder))).read()
            return reader.ids

        return Conditions(job.after, ids_of) if job.after else None

    def _write_arrays(
        self, folder: str, planned: Sequence[arrays.Array], waits: Conditions | None
    ) -> None:
        self.transport.write(folder, arrays.FILE, "".join(f"{a}\n" for a in planned).encode())
        if waits:
            lines = (f"{self._dependency(waits.of(a.position, a.count))}\n" for a in planned)
            self.transport.write(folder, conditions.FILE, "".join(lines).encode())

    def _with_few_variables(
        self, job: JobTemplate, output: str, command: Sequence[str]
    ) -> list[str]:
        kept = [*_LOGIN_VARIABLES, *self.submit_variables, *entry.PROXIES, *job.plan.pass_env]
        script = scripts.text(__package__, "submit.sh")
        return process.script(script, output, " ".join(kept), *command)

    def _submit(
        self,
        jobs: Sequence[JobTemplate],
        folder: str,
        program: str,
        command: Sequence[str],
        defer: Callable[[str], bool] = lambda _: False,
    ) -> str:
        """Run `command`, which calls `program`, at most once. Return the first job's id, if any.

        `defer` takes a refusal, and returns whether it has arranged to submit the rest later.
        """
        reader, where = self._reader(folder), f"{program} on {self.transport.name}"
        # The output is saved on the site, so that a broken connection loses no job id.
        wrapped = self._with_few_variables(jobs[0], reader.output_file, command)
        reply = submit_once.submit(self.transport, folder, wrapped)
        if reply.code == NOT_FOUND:
            raise RefusedError(reader.not_found_message(program))
        try:
            reader.read()
        except PackjobError:
            raise PackjobError(
                f"{where} gave no job id: {reply.cause}\n{reader.scheduler} does not answer, and "
                "may have taken the job. Ask later with `packjob status`."
            ) from None
        accepted, total = len(reader.ids), sum(len(job.names) for job in jobs) or 1
        if accepted == total or defer(reply.cause):
            return next(iter(reader.submitted_ids), "")
        refusal = f"{where} refused the job: {reply.cause}"
        remedy = self._advice(reply.cause)
        if accepted:
            remedy = f"It took {accepted} of {total} units. `packjob retry` submits the others."
        reader.write(STDERR, f"packjob: {refusal}\n{remedy}\n")
        reader.record_ended(dict.fromkeys(range(accepted, total), JobStatus(State.FAILED, refusal)))
        raise PackjobError(f"{refusal}\n{remedy}")
