"""Searches for the first bad commit of each target, and names one only where the experiment proves it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.blame import bisect
from ci.blame.checkout import NoAnswerError, repository_of
from ci.blame.result import Blame, Mark, TestedCommit
from ci.blame.targets import Span, Target
from ci.blame.trial import BisectOptions, TrialResult, Trials
from ci.execute.stop import Stop
from ci.git.commands import GitError
from ci.text.words import count

MAX_CANDIDATES = 50


class _ElsewhereError(NoAnswerError):
    """Both ends do the same, so the cause lies outside the span."""


def blame_all(targets: Sequence[Target], options: BisectOptions) -> Iterator[Blame]:
    """One answer for each target. Once the time is up or the command is cancelled, the rest say so."""
    stop = Stop(options.minutes, f"the time ran out (--minutes {options.minutes:g})")
    trials = Trials(targets, options, stop)
    with stop.on_signals():
        for target in targets:
            yield _Search(target, trials, options, stop).answer() if target.spans else target.blame
            trials.witness.pop(target, None)


class _Search:
    def __init__(self, target: Target, trials: Trials, options: BisectOptions, stop: Stop) -> None:
        self._target, self._trials, self._options, self._stop = target, trials, options, stop
        self._steps: list[TestedCommit] = []

    def answer(self) -> Blame:
        target, reasons = self._target, []
        for span in target.spans:
            blame = replace(target.blame, repository=span.repository, good=span.good, bad=span.bad)
            try:
                blame = self._in(span, blame)
            except _ElsewhereError as error:
                reasons.append(str(error))
                if span is not target.spans[-1]:
                    continue
                reasons += [f"what else changed: {', '.join(target.drift)}"] * bool(target.drift)
            except NoAnswerError as error:
                reasons.append(str(error))
            except (GitError, BrokenPipeError) as error:  # Ctrl-C reaches git too
                reasons.append(self._stop.reason() or str(error))
            break
        reason = "; ".join(filter(None, [*reasons, blame.reason]))
        return replace(blame, test=self._trials.witness[target], reason=reason, steps=tuple(self._steps))

    def _in(self, span: Span, blame: Blame) -> Blame:
        repo = repository_of(span, self._options.config)
        good, bad = bisect.ends(repo, span.good, span.bad)
        self._check_bad_end(span, bad)
        at_good = self._result(span, good)
        if at_good.mark == "bad":
            unbuilt = f" ({at_good.doubt})" * bool(at_good.doubt)
            raise _ElsewhereError(f"here it also fails at the good end {good[:10]}{unbuilt}")
        if at_good.mark == "skip":
            raise NoAnswerError(f"the good end {good[:10]} cannot be tested: {at_good.note}")

        def test(commit: str) -> Mark:
            return self._result(span, commit).mark

        left = bisect.bisect(repo, good, bad, test)
        if len(left) > 1:
            reason = (
                self._stop.reason() or f"it is one of {len(left)} commits, as those before the last cannot be tested"
            )
            return replace(blame, reason=reason, candidates=tuple(left[:MAX_CANDIDATES]))
        return replace(
            blame, reason=self._proof(span, repo, left[0]), commit=left[0], subject=bisect.subject(repo, left[0])
        )

    def _check_bad_end(self, span: Span, bad: str) -> None:
        """Settles on the first witness that fails here, alone, as it did in the record."""
        for witness in self._target.witnesses:
            self._trials.witness[self._target] = witness
            result = self._result(span, bad)
            if result.mark == "bad":
                return
        seen = result.note or "it passes when run alone; it may be flaky, or need another test or machine"
        raise _ElsewhereError(f"the failure does not show at the bad end {bad[:10]}: {seen}")

    def _proof(self, span: Span, repo: Path, commit: str) -> str:
        """git takes whatever comes before a good commit to be good, which need not hold of a merge's other parent."""
        before = {parent: self._result(span, parent) for parent in bisect.parents(repo, commit)}
        for parent, result in before.items():
            if result.mark != "good":
                raise NoAnswerError(f"the search ended at {commit[:10]}, but its parent {parent[:10]} is not good")
        if doubt := self._result(span, commit).doubt:
            raise NoAnswerError(f"the commit that the search ended at is not sure: {doubt}")
        fails = f"{self._trials.witness[self._target]} failed {count(self._options.repeats, 'time')} here"
        if all(result.absent for result in before.values()):
            return f"{fails}; this commit adds the test, so the fault that it shows may be older"
        return f"{fails}, and passed as often at the commit before"

    def _result(self, span: Span, commit: str) -> TrialResult:
        result = self._trials.result(self._target, span, commit)
        step = TestedCommit(span.repository, commit, result.mark, result.note)
        if step not in self._steps:
            self._steps.append(step)
            where = "upstream " * (span.repository == "upstream") + commit[:10]
            self._options.say(f"{self._target.blame.cluster}: {where} {step.mark}" + f": {step.note}" * bool(step.note))
        return result
