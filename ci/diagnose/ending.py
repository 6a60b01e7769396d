"""Chooses, among the errors in some output, the one that ended the program."""

import itertools

from ci.diagnose import phrases
from ci.diagnose.cause import Cause, Weight
from ci.diagnose.output import Output


def ending(output: Output) -> Cause | None:
    """The error that ended the program. If it is vague, `reason_for` may know more."""
    specific = _specific(output.fatal)
    deaths = [cause for cause in output.fatal if cause.vague and cause.died]
    if deaths and (not specific or _overtakes(deaths[-1], specific)):
        return max(deaths, key=lambda cause: cause.weight)
    if specific and specific.has_role("follows"):
        return next((death for death in deaths if death.start < specific.start), specific)
    return specific or _least_vague(output)


def reason_for(vague: Cause, output: Output) -> Cause | None:
    """What `output` gives as the reason for `vague`. A death is explained only by what kills."""
    if vague.rule and (named := output.matcher.reason_for(vague.rule, output.lines)):
        at, hit = named
        return Cause(output.lines[at].strip(), hit, start=at, end=at + 1)
    if vague.died:
        return _specific([cause for cause in output.fatal if _explains_death(cause, vague)])
    found = ending(output)
    if not found or not found.vague:
        return found
    if found.died:
        return reason_for(found, output) or found
    before = itertools.takewhile(lambda cause: cause is not vague, output.fatal)
    alone = list(filter(_stands_alone, before))
    return alone[-1] if alone and vague.kind and vague.has_role("child") else None


def _specific(fatal: list[Cause]) -> Cause | None:
    """The last specific error, or the first of its kind. One that blames the code goes before one that does not."""
    specific = [cause for cause in fatal if not cause.vague]
    if not specific:
        return None
    if first := next((cause for cause in specific if not cause.has_role("follows")), None):
        specific = [cause for cause in specific if cause.start <= first.start or not cause.has_role("follows")]
    last = specific[-1]
    if last.category not in ("code", "crash") and not (last.has_role("job-end") and last.died):
        least = Weight.REPORTED if last.has_role("job-end") else Weight.TRACED
        blaming = [cause for cause in specific if cause.category == "code" and cause.weight >= least]
        if not blaming and last.weight == Weight.PRINTED and last.machine and not last.has_role("job-end"):
            blaming = [cause for cause in fatal if cause.start > last.start and _stands_alone(cause)]
        last = (blaming or [last])[-1]
    if last.has_role("build-tool"):
        reported = (cause for cause in specific if cause.weight == Weight.REPORTED and not cause.kind)
        last = next((cause for cause in reported if not cause.has_role("build-tool")), last)
    if last.weight == Weight.TRACED or last.vague or not (last.hit or last.weight == Weight.REPORTED):
        return last
    return next(cause for cause in specific if cause.rule is last.rule and cause.weight == last.weight)


def _least_vague(output: Output) -> Cause | None:
    """Where no error is specific, the one that says most."""
    fatal = output.fatal
    choices = (
        [cause for cause in fatal if cause.category != "code"],
        [cause for cause in fatal if cause.weight > Weight.PRINTED],
        [cause for cause in reversed(fatal) if _stands_alone(cause)],
        [cause for cause in reversed(output.causes) if cause.weight == Weight.MENTIONED and not cause.hit],
        [cause for cause in fatal if not cause.has_role("status")],
        [cause for cause in reversed(output.passed) if cause.weight == Weight.TRACED and cause.category == "code"],
        fatal,
    )
    return next(filter(None, choices))[0] if fatal else None


def _overtakes(death: Cause, specific: Cause) -> bool:
    """Whether a process that died after the error `specific` was ended by something else."""
    if specific.start > death.start or specific.category == "timeout" or _explains_death(specific, death):
        return False
    return not (death.has_role("killed") and specific.weight == Weight.REPORTED and specific.category == "code")


def _explains_death(cause: Cause, death: Cause) -> bool:
    if cause.poisons or death.category == "timeout":
        return cause.poisons
    if death.has_role("killed"):
        return cause.category == "infra" and not cause.machine
    return cause.category == "crash" or cause.has_role("host-memory") or cause.line.startswith("what():")


def _stands_alone(cause: Cause) -> bool:
    """Whether a line that no rule knows by name reads as an error of its own."""
    return cause.vague and cause.has_role("error-line") and not phrases.FOLLOWS.search(cause.line)
