"""The verdict on the selected tests, while the rest of a run goes on.

GitHub raises no event when some of a run's jobs end, and a pull request's own token cannot comment. So the report
workflow starts with the run, and waits.
"""

import time

from github.WorkflowRun import WorkflowRun

from ci.bot.collect import executions, newest_plan
from ci.github.client import Client
from ci.plan.model import Plan

PLAN_SECONDS, JOB_SECONDS = 20, 120  # between looks; all workflows of a repository share 1,000 requests an hour


def wait_for_selected(client: Client, number: int, minutes: float) -> str:
    """Returns once the run's selected tests have run, or there is no point in waiting, and says which."""
    deadline, plan = time.monotonic() + minutes * 60, None
    while (run := client.run(number)).status != "completed":
        plan = plan or newest_plan(client, client.fetch(run.get_artifacts()))
        if plan and not plan.later_jobs():
            return "the run has no selected tests to report on early"
        if plan and selected_have_run(client, run, plan):
            return "the selected tests have run"
        if time.monotonic() >= deadline:
            return "the selected tests are still running"
        time.sleep(JOB_SECONDS if plan else PLAN_SECONDS)
    return "the run has ended"


def selected_have_run(client: Client, run: WorkflowRun, plan: Plan) -> bool:
    """Whether each job of selected tests has ended."""
    ran = executions(client.fetch(run.jobs("latest")))
    ended = {name.rpartition(" ")[2] for name, each in ran.items() if each.ran.conclusion}
    return all(job.id in ended for job in plan.early().jobs())
