"""Check that two runs repeat, and search among the mixtures of them."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from packjob import progress
from packjob.backends.job_status import State
from packjob.checks.bisect.ends import Difference, End
from packjob.checks.bisect.outcomes import GOOD, MISSED, Criterion
from packjob.checks.bisect.search import Search, Verdict
from packjob.checks.bisect.trials import Trial, Trials
from packjob.checks.diff import Change
from packjob.errors import InputError, PackjobError


@dataclass(frozen=True)
class Tried:
    run: str | None  # None if the mixture does not resolve
    verdict: Verdict
    detail: str


@dataclass(frozen=True)
class Conclusion:
    causes: list[Change]
    # The subject of each commit that may be the cause. There are several if some were skipped.
    commits: dict[str, str]
    differences: int
    tried: list[Tried]


def check_ends(good: End, bad: End, criterion: Criterion) -> None:
    """Refuse runs that are not good and bad as they stand, before any job is spent."""
    (good_unit,), (bad_unit,) = good.run.status(), bad.run.status()
    for end, unit in ((good, good_unit), (bad, bad_unit)):
        if not unit.needs_the_user:
            raise InputError(f"run {end.record.run} is {unit.state}. Wait until it has ended.")
    if good_unit.state == State.DONE:
        criterion.check_metrics(good.run)
    first, last = criterion.outcome(good.run, good_unit), criterion.outcome(bad.run, bad_unit)
    remedy = "Correct the condition of --good, or name another run."
    if first.kind != GOOD:
        if last.kind == GOOD:
            remedy = "Name the good run first, and then the bad one."
        elif first.kind != MISSED:
            remedy = "Name a run that worked."
        raise InputError(f"run {good.record.run} is not good: {first.detail.rstrip('.')}. {remedy}")
    if last.kind == GOOD:
        if not criterion.condition:
            remedy = "Say what a good run achieves, as in --good 'accuracy > 0.9'."
        raise InputError(f"run {bad.record.run} is good too: {last.detail}. {remedy}")


@dataclass
class Bisection:
    trials: Trials
    at_once: int
    _bad_kind: str = ""
    _tried: list[Tried] = field(default_factory=list)

    def run(self) -> Conclusion:
        mixer = self.trials.mixer
        if not (differences := mixer.differences):
            raise PackjobError(
                "the two runs have the same code, packages, inputs and settings. The cause is "
                "outside them: the site, mounted data, or chance. See `packjob diff`."
            )
        progress.say(f"The runs differ in {self._describe(set(differences))}")
        self._repeat_ends(frozenset(differences))
        found = Search(self._test, differences, mixer.code.commits, self.at_once).run()
        causes = [change for difference in found.causes for change in difference]
        commits = [*found.untested, *(each for each in found.causes if each in mixer.code.commits)]
        if commits:
            (first,), (last,) = commits[0], commits[-1]
            causes[causes.index(last)] = replace(last, before=first.before)
        ids = [change.after or "" for (change,) in commits]
        subjects = {commit: mixer.code.subject(commit) for commit in ids}
        return Conclusion(causes, subjects, len(differences), self._tried)

    def _repeat_ends(self, everything: frozenset[Difference]) -> None:
        progress.say("Checking that both runs repeat")
        ends = [frozenset(), everything]
        good, bad = self.trials.run(ends)
        if not _repeat(good, bad) and (good.is_resumed or bad.is_resumed):  # it may be fixed by now
            good, bad = self.trials.run(ends, is_fresh=True)
        self._bad_kind = bad.outcome.kind
        if not _repeat(good, bad):
            name, trial = ("good", good) if good.outcome.kind != GOOD else ("bad", bad)
            raise PackjobError(
                f"the {name} run does not repeat: {trial.outcome.detail.rstrip('.')}. The cause "
                "is not in the code, the packages or the settings alone. Look at the site, at "
                f"mounted data and at seeds. The repeat is run {trial.run} in "
                f"{self.trials.home}."
            )
        self._note("the good run", good)
        self._note("the bad run", bad)

    def _test(self, mixtures: Sequence[Set[Difference]]) -> list[Verdict]:
        progress.say(f"Trying {progress.counted(len(mixtures), 'mixture')}")
        pairs = zip(mixtures, self.trials.run(mixtures), strict=True)
        return [self._note(f"with {self._describe(applied)}", trial) for applied, trial in pairs]

    def _note(self, title: str, trial: Trial) -> Verdict:
        verdicts = {GOOD: Verdict.GOOD, self._bad_kind: Verdict.BAD}
        verdict = verdicts.get(trial.outcome.kind, Verdict.SKIPPED)
        self._tried.append(Tried(trial.run, verdict, trial.outcome.detail))
        run = f"{trial.run[-6:]}: " if trial.run else ""
        progress.say(f"  {verdict:7}  {title} ({run}{trial.outcome.detail})")
        return verdict

    def _describe(self, applied: Set[Difference]) -> str:
        mixer = self.trials.mixer
        kinds = {
            "package": mixer.packages.differences,
            "commit": mixer.code.commits,
            "file": mixer.code.files,
            "setting": mixer.settings.differences,
        }
        counts = {noun: len(applied & {*known}) for noun, known in kinds.items()}
        return ", ".join(progress.counted(count, noun) for noun, count in counts.items() if count)


def _repeat(good: Trial, bad: Trial) -> bool:
    return good.outcome.kind == GOOD and bad.outcome.kind not in (GOOD, State.CANCELLED, State.LOST)
