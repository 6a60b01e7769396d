"""The bot: it reports on a finished run, or on a report from a file, and obeys commands."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from github.IssueComment import IssueComment
from github.WorkflowRun import WorkflowRun

from ci.bot import commands, earlier, early, on_demand, reruns
from ci.bot.base_branch import base_config, base_state
from ci.bot.collect import WorkflowResults, collect, newest_plan
from ci.bot.commands import Commands
from ci.bot.judge import failed_report, judge
from ci.bot.planned import uncovered
from ci.bot.publish import BotResult, ReportView, write_summary
from ci.bot.tested_change import TestedChange, change_of
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.github import check
from ci.github.client import Client, author, text_of
from ci.github.comment import Memo, latest_memo
from ci.github.retry import GitHubError
from ci.github.site import own_run_url
from ci.text.safe import prose
from ci.text.words import some
from ci.triage.markdown import Occasion
from ci.triage.report import Report
from ci.triage.request import Judged, Request
from ci.triage.selection import so_far

RERUN_DAYS = 30  # for which GitHub allows a rerun
SWEEP_SECONDS = 24 * 3600  # after its end, for which a rerun is looked at


@dataclass(frozen=True, kw_only=True)
class Bot:
    """The bot on one repository, with the default branch's configuration."""

    client: Client
    config: Config
    state: Path | None = None
    state_branch: str = ""  # in place of `state`: each report pulls the state of its base branch
    shadow: bool = False
    dry_run: bool = False
    show: Callable[[Judged], None] | None = None  # writes the HTML report of a run that does not pass

    def report_run(self, number: int) -> BotResult:
        """Reports on a run as it is now, whichever attempt the caller heard of."""
        run = self.client.run(number)
        if run.status != "completed":
            return _nothing(f"attempt {run.run_attempt} of the run has not finished, and is reported when it has")
        if run.conclusion in ("skipped", "action_required"):
            return _nothing("the run was skipped, or waits for approval")
        change = change_of(self.client, run)
        if change is None:
            return _nothing("the run belongs to no pull request")
        if run.conclusion == "cancelled" and self._superseded(run, change):
            return _nothing("the run was cancelled, and a newer one takes its place")
        return _Reporting(self, run, change).report(Commands())

    def report_early(self, number: int) -> BotResult:
        """Comments on the selected tests of a run that goes on. The check waits for the whole run."""
        run = self.client.run(number)
        going = run.status != "completed" and run.run_attempt == 1
        plan = newest_plan(self.client, self.client.fetch(run.get_artifacts())) if going else None
        if not plan or not plan.later_jobs() or not early.selected_have_run(self.client, run, plan):
            return _nothing("the run is reported when it has ended")
        change = change_of(self.client, run)
        if change is None or not change.is_current or change.queued_onto or change.pull.state != "open":
            return _nothing("the run is not that of an open pull request's newest commit")
        return _Reporting(self, run, change).report_early(plan.later_jobs())

    def sweep(self) -> Iterator[BotResult]:
        """Reports on each rerun that has ended unreported. One that the workflow's token began may raise no event."""
        settings = self.config.github
        for run in self.client.recent_runs(settings.workflow, RERUN_DAYS, status="completed"):
            recent = time.time() - run.updated_at.timestamp() < SWEEP_SECONDS
            if recent and run.run_attempt > 1 and run.event in ("pull_request", "merge_group"):
                checks = check.own_checks(self.client, run.head_sha, settings.check_name)
                if all(each.memo.position[:2] < (run.id, run.run_attempt) for each in checks):
                    yield self.report_run(run.id)

    def obey(self, number: int, comment_id: int, *, is_pull: bool) -> BotResult:
        """Carries out the commands in a comment, and reacts to it."""
        comments = self.client.comments(number)
        comment = next((each for each in comments if each.id == comment_id), None)
        if comment is None or not (asked := commands.parse(text_of(comment))):
            return _nothing("the comment holds no command")
        if not commands.may_command(self.client, comment):
            return _nothing(f"{author(comment)} has no write access, so the command is ignored")
        result, understood = BotResult(), not asked.unclear
        if is_pull and dataclasses.replace(asked, run=None):
            result, understood = self._report_again(number, comments, asked)
        elif asked.retry or asked.accepts:
            result, understood = _nothing("only a pull request has a run to retry or accept"), False
        if asked.run is not None:
            understood &= self._start_run(number, comment, asked.run, result, is_pull=is_pull)
        if not self.dry_run:
            with result.trying("react to the command", "pull-requests" if is_pull else "issues"):
                self.client.call(lambda: comment.create_reaction("+1" if understood else "confused"))
        return result

    def _report_again(self, number: int, comments: list[IssueComment], asked: Commands) -> tuple[BotResult, bool]:
        """Reports on the run that the comment shows, and says whether the commands could be obeyed."""
        memo, pull = latest_memo(self.client, comments, self.config.github.bot_login), self.client.pull(number)
        run = self.client.run(memo.position[0]) if memo.origin != "file" and memo.commit == pull.head.sha else None
        change = run and change_of(self.client, run)
        if not run or not change or not change.is_current or pull.state != "open":
            return _nothing("the pull request is closed, or its newest commit has no report yet"), False
        if run.status != "completed":
            return _nothing("jobs are running; the next report takes acceptances in"), not asked.unclear
        reporting = _Reporting(self, run, change)
        return reporting.report(asked), not reporting.refusals

    def _start_run(
        self, number: int, comment: IssueComment, inputs: dict[str, str], result: BotResult, *, is_pull: bool
    ) -> bool:
        """Starts a run on demand, answers the comment, and says whether it started."""
        branch, started = on_demand.branch_to_run(self.client, number, is_pull=is_pull), False
        if self.dry_run:
            result.messages.append(f"would start a run of {branch}" if branch else "a fork gets no run on demand")
            return False
        answer = "No run was started: a fork's code would get this repository's secrets. Push it to a branch here."
        if branch:
            try:
                answer = on_demand.start_run(self.client, self.config.github.workflow, branch, inputs, comment)
                started = True
            except GitHubError as error:
                answer = f"No run was started: {prose(error.cause)}"
        result.messages.append(answer)
        with result.trying("answer the command", "pull-requests" if is_pull else "issues"):
            on_demand.reply(self.client, number, comment, answer)
        return started

    def _superseded(self, run: WorkflowRun, change: TestedChange) -> bool:
        workflow = self.client.repo.get_workflow(run.workflow_id)
        others = self.client.fetch(workflow.get_runs(head_sha=run.head_sha)) if change.is_current else []
        later = (each for each in others if each.id > run.id and each.event == run.event)
        return not change.is_current or any(each.conclusion != "skipped" for each in later)


class _Reporting:
    """Judges one run, starts its reruns, and publishes the report."""

    def __init__(self, bot: Bot, run: WorkflowRun, change: TestedChange) -> None:
        self.refusals: list[str] = []  # what a command asked for and did not get
        self._bot, self._run, self._change = bot, run, change
        self._client, self._settings = bot.client, bot.config.github
        self._result = BotResult()
        self._notices: list[str] = []
        self._previous = Memo()
        self._accepting: list[IssueComment] = []
        self._judged: Judged | None = None  # for the HTML report
        self._pulled = contextlib.ExitStack()  # holds the state until that is written

    def report(self, asked: Commands) -> BotResult:
        """The HTML report comes last, so that nothing in it can hold the verdict back."""
        with self._pulled:
            result = self._report(asked)
            if self._bot.show and self._judged and result.text:
                self._bot.show(self._judged)
        return result

    def _report(self, asked: Commands) -> BotResult:
        run, result = self._run, self._result
        position = run.id, run.run_attempt, time.time()
        try:
            found, report = self._judge()
        except InputError as error:  # a check that never appears would tell nobody why
            found, report, result.error = WorkflowResults(), failed_report(error), error
        before = self._checks_so_far()
        newest = max((entry.memo.position for entry in before), default=(0, 0, 0))
        if newest > position:
            return _nothing("a later run or attempt of this commit has been reported")
        if result.error and newest[:2] == position[:2]:
            raise result.error
        self._check_commands(asked, report)
        view = ReportView(
            report,
            self._occasion(found, report, asked),
            self._settings,
            Memo(position=position, origin="queue" if self._change.queued_onto else "run", commit=self._pull_commit),
        )
        result.text = view.text(self._previous)
        result.messages.append(report.headline)
        if not self._bot.dry_run:
            memo = check.CheckMemo(
                position=position,
                commands=tuple(comment.id for comment in self._accepting),
                pull=self._change.pull.number,
                status=report.status,
                failed=earlier.failures_to_keep(found, report),
            )
            self._publish(view, memo, before, cancelled=found.cancelled)
        return result

    def report_early(self, later_jobs: int) -> BotResult:
        run, result, change = self._run, self._result, self._change
        with self._pulled:
            found, report = self._judge(is_early=True)
        occasion = Occasion(commit=change.head, run_url=run.html_url, logs=found.log_urls, shadow=self._bot.shadow)
        # With the time 0, it gives way to the report on the whole run, whichever is written first.
        memo = Memo(position=(run.id, run.run_attempt, 0), origin="run", commit=change.head)
        view = ReportView(so_far(report, later_jobs), occasion, self._settings, memo)
        result.text = view.text(self._previous)
        result.messages.append(view.report.headline)
        if not self._bot.dry_run:
            with result.trying("write the comment", "pull-requests"):
                view.put_comment(self._client, change.pull.number)
        return result

    @property
    def _pull_commit(self) -> str:
        """The commit that acceptances are given for. The merge queue tests the same one."""
        return self._change.pull.head.sha if self._change.queued_onto else self._change.head

    def _judge(self, *, is_early: bool = False) -> tuple[WorkflowResults, Report]:
        bot, change, run = self._bot, self._change, self._run
        artifacts = self._client.fetch(run.get_artifacts())
        found = collect(
            self._client, run, artifacts, Rules(bot.config.rules), self._settings.check_name, early=is_early
        )
        change.verify_base(found.claimed_base)
        if found.first_attempt > 1:
            earlier.restore_failures(
                found, run.id, check.own_checks(self._client, change.head, self._settings.check_name)
            )
        self._previous, self._accepting = self._conversation()
        accepted = commands.accepted(self._accepting)
        with contextlib.ExitStack() as stack:
            state = self._pulled.enter_context(base_state(change, bot.state_branch)) if bot.state_branch else bot.state
            state = state and state.absolute()
            config = stack.enter_context(base_config(change, bot.config))
            if found.plan and not is_early:
                found.gaps += uncovered(found.plan, config, change.labels, change.changed)
            request = Request(config=config, rules=Rules(config.rules), state=state, accepted=accepted, show=self._keep)
            return found, judge(found, change, request)

    def _keep(self, judged: Judged) -> None:
        self._judged = judged if self._bot.show and judged.report.status != "pass" else None

    def _conversation(self) -> tuple[Memo, list[IssueComment]]:
        """What the comment says so far, and the acceptances. Without them the verdict can only be stricter."""
        previous = Memo()
        try:
            comments = self._client.comments(self._change.pull.number)
            previous = latest_memo(self._client, comments, self._settings.bot_login)
            if not any(commands.parse(text_of(comment)).accepts for comment in comments):
                return previous, []
            checks = check.own_checks(self._client, self._pull_commit, self._settings.check_name)
            shown = self._change.is_current and previous.commit == self._pull_commit
            return previous, commands.accepting(self._client, comments, checks, shown)
        except GitHubError as error:
            self._change.warnings.append(f"acceptances could not be read, so none counts: {error.cause}")
            return previous, []

    def _checks_so_far(self) -> list[check.OwnCheck]:
        with contextlib.suppress(GitHubError):  # writing the check will say what is wrong
            return check.own_checks(self._client, self._change.head, self._settings.check_name)
        return []

    def _check_commands(self, asked: Commands, report: Report) -> None:
        accepted = {cluster.id for cluster in report.clusters if cluster.accepted}
        self.refusals += [f"“{line[:100]}” was not understood: {commands.USAGE}." for line in asked.unclear[:3]]
        if absent := [cluster for cluster in asked.accepts if cluster not in accepted]:
            self.refusals.append(f"Not accepted, as no such cluster blocks this commit: {some(absent)}.")

    def _occasion(self, found: WorkflowResults, report: Report, asked: Commands) -> Occasion:
        rerunning = self._rerun(found, report, asked.retry)
        return Occasion(
            commit=self._change.head,
            run_url=self._run.html_url,
            attempt=self._run.run_attempt,
            logs=found.log_urls,
            page_url=own_run_url().partition("/job/")[0] if self._judged else "",
            queue=bool(self._change.queued_onto),
            shadow=self._bot.shadow,
            rerunning=rerunning,
            notices=(*self.refusals, *self._notices),
        )

    def _rerun(self, found: WorkflowResults, report: Report, on_request: bool) -> bool:
        """Starts a new attempt where one is due, and says whether it did."""
        rerun = self._asked_rerun(found, report) if on_request else self._due_rerun(found, report)
        if rerun is None:
            return False
        jobs = some(rerun.jobs) or "every job"
        if self._bot.dry_run:
            self._result.messages.append(f"would run again: {jobs}")
            return False
        with self._result.trying("run jobs again", "actions"):
            self._client.rerun(self._run, rerun.what)
            self._notices.append(f"Running again, {'as asked' if on_request else 'after a machine fault'}: {jobs}.")
            self._result.messages.append(f"running again: {jobs}")
            return True
        (self.refusals if on_request else self._notices).append(f"GitHub refused to run again: {jobs}.")
        return False

    def _asked_rerun(self, found: WorkflowResults, report: Report) -> reruns.JobsToRerun | None:
        if self._change.queued_onto:
            self.refusals.append("Nothing was run again: add the pull request to the merge queue again.")
            return None
        if (rerun := reruns.for_command(found, report)) is None:
            self._notices.append("Nothing was run again, as nothing blocks this commit.")
        return rerun

    def _due_rerun(self, found: WorkflowResults, report: Report) -> reruns.JobsToRerun | None:
        wanted = self._change.is_current and self._change.pull.state == "open" and not found.cancelled
        rerun = reruns.for_infra(found, report) if wanted else None
        if rerun and self._run.run_attempt > self._settings.max_reruns:
            self._notices.append(f"No automatic rerun is left for {some(rerun.jobs)}.")
            return None
        return rerun

    def _publish(
        self, what: ReportView, memo: check.CheckMemo, before: list[check.OwnCheck], *, cancelled: bool
    ) -> None:
        change, result = self._change, self._result
        write_summary(result.text, result)
        content = what.check_content(result.text)
        with result.trying("write the commit status", "statuses", vital=True):
            check.put_status(self._client, change.head, self._settings.check_name, content)
        with result.trying("write the check run", "checks", vital=True):
            check.put(self._client, change.head, self._settings.check_name, content, memo, before)
        if change.queued_onto:  # the queue is heard of only when it holds the change back, and when that ends
            wanted = not cancelled and (what.report.status != "pass" or self._previous.origin == "queue")
        else:
            wanted = change.is_current
        if wanted:
            with result.trying("write the comment", "pull-requests"):
                abandoned = change.pull.state != "open" and not change.pull.merged_at
                what.put_comment(self._client, change.pull.number, create=not abandoned)


def post_report(view: ReportView, client: Client, number: int) -> BotResult:
    """Posts a report that was made elsewhere. It gets no check run, as nothing ties it to a commit."""
    run, attempt = (os.environ.get(name, "") for name in ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT"))
    position = (int(run), int(attempt), time.time()) if run.isdecimal() and attempt.isdecimal() else (0, 0, 0)
    commit = view.occasion.commit
    result = BotResult(view.text(Memo()), [view.report.headline])
    write_summary(result.text, result)
    with result.trying("write the comment", "pull-requests", vital=True):
        head = client.pull(number).head.sha
        placed = dataclasses.replace(view, memo=Memo(position=position, commit=head))
        if commit not in ("", head) or not placed.put_comment(client, number):
            result.messages.append("no comment was written: a later push or run has taken this one's place")
    return result


def _nothing(reason: str) -> BotResult:
    return BotResult(messages=[f"nothing to report: {reason}"])
