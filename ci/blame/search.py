"""Searches for the first bad commit of each target, and names one only where the experiment proves it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.blame import bisect
from ci.blame.checkout import NoAnswerError, repository_of
from ci.blame.result import Blame, Mark, Step
from ci.blame.targets import Span, Target
from ci.blame.trial import Settings, Trials, Verdict
from ci.execute.stop import Stop
from ci.git.commands import GitError
from ci.text.words import count

MAX_CANDIDATES = 50


class _ElsewhereError(NoAnswerError):
    """Both ends do the same, so the cause lies outside the span."""


def blame_all(targets: Sequence[Target], settings: Settings) -> Iterator[Blame]:
    """One answer for each target. Once the time is up or the command is cancelled, the rest say so."""
    stop = Stop(settings.minutes, f"the time ran out (--minutes {settings.minutes:g})")
    trials = Trials(targets, settings, stop)
    with stop.on_signals():
        for target in targets:
            yield _Search(target, trials, settings, stop).answer() if target.spans else target.blame
            trials.witness.pop(target, None)


class _Search:
    def __init__(self, target: Target, trials: Trials, settings: Settings, stop: Stop) -> None:
        self._target, self._trials, self._settings, self._stop = target, trials, settings, stop
        self._steps: list[Step] = []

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
        repo = repository_of(span, self._settings.config)
        good, bad = bisect.ends(repo, span.good, span.bad)
        self._check_bad_end(span, bad)
        at_good = self._verdict(span, good)
        if at_good.mark == "bad":
            unbuilt = f" ({at_good.doubt})" * bool(at_good.doubt)
            raise _ElsewhereError(f"here it also fails at the good end {good[:10]}{unbuilt}")
        if at_good.mark == "skip":
            raise NoAnswerError(f"the good end {good[:10]} cannot be tested: {at_good.note}")

        def test(commit: str) -> Mark:
            return self._verdict(span, commit).mark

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
            verdict = self._verdict(span, bad)
            if verdict.mark == "bad":
                return
        seen = verdict.note or "it passes when run alone; it may be flaky, or need another test or machine"
        raise _ElsewhereError(f"the failure does not show at the bad end {bad[:10]}: {seen}")

    def _proof(self, span: Span, repo: Path, commit: str) -> str:
        """git takes whatever comes before a good commit to be good, which need not hold of a merge's other parent."""
        before = {parent: self._verdict(span, parent) for parent in bisect.parents(repo, commit)}
        for parent, verdict in before.items():
            if verdict.mark != "good":
                raise NoAnswerError(f"the search ended at {commit[:10]}, but its parent {parent[:10]} is not good")
        if doubt := self._verdict(span, commit).doubt:
            raise NoAnswerError(f"the commit that the search ended at is not sure: {doubt}")
        fails = f"{self._trials.witness[self._target]} failed {count(self._settings.repeats, 'time')} here"
        if all(verdict.absent for verdict in before.values()):
            return f"{fails}; this commit adds the test, so the fault that it shows may be older"
        return f"{fails}, and passed as often at the commit before"

    def _verdict(self, span: Span, commit: str) -> Verdict:
        verdict = self._trials.verdict(self._target, span, commit)
        step = Step(span.repository, commit, verdict.mark, verdict.note)
        if step not in self._steps:
            self._steps.append(step)
            where = "upstream " * (span.repository == "upstream") + commit[:10]
            self._settings.say(
                f"{self._target.blame.cluster}: {where} {step.mark}" + f": {step.note}" * bool(step.note)
            )
        return verdict
