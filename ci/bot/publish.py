"""Puts a report where people see it: the step summary, the check run and the comment."""

import contextlib
import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ci.config.github import GitHub
from ci.errors import InputError
from ci.github import check, comment
from ci.github.client import Client
from ci.github.comment import Memo
from ci.github.retry import DeniedError, GitHubError
from ci.text.safe import plain
from ci.text.words import count, some
from ci.triage.markdown import Occasion, report_markdown
from ci.triage.report import Finding, Report

MAX_CLUSTERS = 300  # remembered in the comment
MAX_FIRST = 500


@dataclass
class BotResult:
    """What the bot did, for the command to print."""

    text: str = ""  # the report, where there is one
    messages: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: InputError | None = None  # why there is no verdict, or why it did not reach GitHub although it may

    @contextlib.contextmanager
    def trying(self, what: str, permission: str, *, vital: bool = False) -> Iterator[None]:
        """Turns a failed write into a warning, so that it stops no other."""
        try:
            yield
        except DeniedError as error:
            hint = f"it needs the permission `{permission}: write`, which a fork's or a bot's own run never has"
            self.warnings.append(f"could not {what}: {error.cause}; {hint}")
        except GitHubError as error:
            if vital:
                self.error = error
            self.warnings.append(f"could not {what}: {error.cause}")


@dataclass(frozen=True)
class ReportView:
    """Renders one report as a comment and as a check run."""

    report: Report
    occasion: Occasion
    settings: GitHub
    memo: Memo  # says which run and commit it is about

    def text(self, previous: Memo, *, remember: bool = False) -> str:
        """The Markdown, with what is new since the push before."""
        earlier = previous.earlier if previous.commit == self.memo.commit != "" else previous.clusters
        occasion = dataclasses.replace(self.occasion, earlier=earlier)
        hidden = replace(self._remembered(), earlier=earlier).line() if remember else ""
        return report_markdown(self.report, occasion, template=self.settings.template, hidden=hidden)

    def _remembered(self) -> Memo:
        own = [each for each in self.report.failures if each.verdict != "unrelated"]
        clusters = tuple(dict.fromkeys(each.cluster for each in own))
        tests = dict.fromkeys(each.test for each in own if each.test and not each.culprit)
        first = tuple(test for test in list(tests)[:MAX_FIRST] if plain(test) == test)
        known = len(clusters) <= MAX_CLUSTERS and (clusters or not self.report.incomplete)
        return replace(self.memo, clusters=clusters if known else None, tests=first)

    def check_content(self, text: str) -> check.CheckContent:
        """The check run. It waits for jobs that run again, unless a regression has settled it."""
        report, occasion = self.report, self.occasion
        title = plain(report.headline, 200)
        annotations = _annotations(report.failures, occasion.shadow)
        if occasion.shadow:
            return check.CheckContent("neutral", check.SHADOW + title, text, occasion.run_url, annotations)
        if occasion.rerunning and report.status != "regression":
            return check.CheckContent(None, "Waiting for jobs that run again.", text, occasion.run_url, annotations)
        passed = report.status == "pass"
        return check.CheckContent("success" if passed else "failure", title, text, occasion.run_url, annotations)

    def put_comment(self, client: Client, number: int, *, create: bool = True) -> bool:
        """Writes the comment, unless it already shows a later report."""

        def write(previous: Memo) -> str | None:
            # A report from outside any run takes the place of the previous one.
            memo = self.memo if self.memo.position[0] else replace(self.memo, position=previous.position)
            if previous.position > memo.position:
                return None
            return dataclasses.replace(self, memo=memo).text(previous, remember=True)

        return comment.put(client, number, self.settings.bot_login, write, create=create)


def write_summary(text: str, result: BotResult) -> None:
    """Adds to the step summary, where there is one."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8", newline="\n") as file:
                file.write(f"{text}\n")
        except OSError as error:
            result.warnings.append(f"could not write the step summary {path}: {error.strerror}")


def _annotations(findings: Sequence[Finding], shadow: bool) -> list[check.Annotation]:
    places: dict[tuple[str, str, int], list[Finding]] = defaultdict(list)
    for each in findings:
        if each.blocks and each.file and not each.culprit:
            places[each.cluster, each.file, each.line].append(each)
    ordered = sorted(places.values(), key=lambda here: (here[0].verdict != "regression", -len(here)))
    return [_annotation(here, shadow) for here in ordered]


def _annotation(here: Sequence[Finding], shadow: bool) -> check.Annotation:
    first = here[0]
    regression = first.verdict == "regression"
    tests = list(dict.fromkeys(each.test for each in here if each.test))
    platforms = some(sorted({each.platform for each in here}))
    title = f"{'Regression' if regression else 'Undecided'}: {count(len(tests) or 1, 'failure')} on {platforms}"
    lines = [first.cause, some(tests), f"Why: {first.reason}", f"Cluster: {first.cluster}"]
    return check.Annotation(
        cluster=first.cluster,
        path=plain(first.file, 500),
        line=first.line,
        level="notice" if shadow else "failure" if regression else "warning",
        title=plain(title, 200),
        message="\n".join(plain(line, 1000) for line in lines if line),
    )
