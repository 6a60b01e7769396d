"""`/ci run`: starts the test workflow for a pull request's branch, or for the default branch."""

from collections.abc import Mapping

from github.IssueComment import IssueComment

from ci.github.client import Client, has_text, head_repository
from ci.text.safe import code


def start_run(client: Client, workflow_file: str, branch: str, inputs: Mapping[str, str], asked: IssueComment) -> str:
    """Starts one run, and returns the answer for whoever asked."""
    workflow = client.repo.get_workflow(workflow_file)

    def started() -> object:
        runs = workflow.get_runs(branch=branch, event="workflow_dispatch").get_page(0)
        return next((each for each in runs if each.created_at >= asked.created_at), None)

    run = client.call(
        lambda: workflow.create_dispatch(branch, dict(inputs), throw=True, return_run_details=True), started
    )
    runs_page = f"{client.site.server_url}/{client.site.repository}/actions/workflows/{workflow_file}"
    what = "".join(f", {name} {code(value)}" for name, value in inputs.items())
    url = getattr(run, "html_url", runs_page)  # an older GitHub answers with no run
    return f"Started [a run]({url}) of {code(branch)}{what}. Its summary will show the results."


def branch_to_run(client: Client, number: int, *, is_pull: bool) -> str | None:
    """The branch that a comment means. None for a fork's: a run by hand would give its code the secrets."""
    if not is_pull:
        return client.call(lambda: client.repo.default_branch)
    pull = client.pull(number)
    return pull.head.ref if head_repository(pull) == client.site.repository else None


def reply(client: Client, number: int, asked: IssueComment, text: str) -> None:
    """Answers a comment, once."""
    client.call(
        lambda: client.repo.get_issue(number).create_comment(text),
        lambda: next((each for each in client.comments(number) if each.id > asked.id and has_text(each, text)), None),
    )
