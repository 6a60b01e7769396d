"""What the fake does for each operation, with the limits that GitHub has and its description lacks."""

import re
import subprocess
from dataclasses import dataclass
from typing import NamedTuple

from tests.github.fake import shapes
from tests.github.fake.state import BOT, FAILED, Check, Job, Pull

ROUTES = []


class Route(NamedTuple):
    verb: str
    template: str  # as in the description
    pattern: re.Pattern
    scope: str
    status: int
    handler: object


class Refusal(Exception):
    """An answer with an error status and a message."""


@dataclass
class Page:
    """A list for the server to cut into pages. Some answers hold it under a key."""

    items: list
    key: str = ""


@dataclass
class Download:
    """Bytes that are served behind a redirect."""

    data: bytes


def route(verb, path, scope, status=200, template=None):
    def register(handler):
        pattern = re.sub(r"\{(\w+)\}", lambda name: "(.+)" if name[1] in ("path", "basehead") else "([^/]+)", path)
        ROUTES.append(
            Route(verb, "/repos/{owner}/{repo}" + (template or path), re.compile(pattern), scope, status, handler)
        )
        return handler

    return register


def _one(items, wanted, key="id"):
    for each in items:
        if str(getattr(each, key)) == wanted:
            return each
    raise Refusal(404, "Not Found")


def _pulls(hub):
    return [each for each in reversed(hub.issues.values()) if isinstance(each, Pull)]


def _in_state(each, call):
    return call.query.get("state", "open") in ("all", each.state)


def _within(text, limit=65_536):
    if len(text or "") > limit:
        raise Refusal(422, f"Validation Failed: the maximum is {limit}")
    return text


def _git(hub, *args):
    done = hub.git_dir and subprocess.run(["git", "-C", str(hub.git_dir), *args], capture_output=True)
    if not done or done.returncode:
        raise Refusal(404, "Not Found")
    return done.stdout


@route("GET", "", "")
def get_repository(hub, call):
    return shapes.repository(hub.repository) | {"url": hub.api}


@route("GET", "/issues", "issues")
def list_issues(hub, call):
    labels = set(filter(None, call.query.get("labels", "").casefold().split(",")))
    found = [each for each in reversed(hub.issues.values()) if labels <= set(map(str.casefold, each.labels))]
    found = [each for each in found if call.query.get("creator") in (None, each.author)]
    found = found[::-1] if call.query.get("direction") == "asc" else found
    return Page([shapes.issue(hub, each) for each in found if _in_state(each, call)])


@route("POST", "/issues", "issues", 201)
def create_issue(hub, call):
    title, body = _within(call.body["title"], 256), _within(call.body.get("body"))
    return shapes.issue(
        hub, hub.add_issue(title, body, labels=call.body.get("labels", ()), author=hub.logins.get(call.token, BOT))
    )


@route("GET", "/issues/{issue_number}", "issues")
def get_issue(hub, call, number):
    return shapes.issue(hub, _one(hub.issues.values(), number, "number"))


@route("PATCH", "/issues/{issue_number}", "issues")
def edit_issue(hub, call, number):
    issue = _one(hub.issues.values(), number, "number")
    _within(call.body.get("title"), 256)
    _within(call.body.get("body"))
    vars(issue).update(call.body)
    return shapes.issue(hub, issue)


@route("GET", "/issues/{issue_number}/comments", "issues pull-requests")
def list_comments(hub, call, number):
    issue = _one(hub.issues.values(), number, "number")
    return Page([shapes.comment(hub, each) for each in hub.comments if each.number == issue.number])


@route("POST", "/issues/{issue_number}/comments", "issues pull-requests", 201)
def create_comment(hub, call, number):
    issue = _one(hub.issues.values(), number, "number")
    if issue.locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    return shapes.comment(
        hub, hub.add_comment(issue.number, hub.logins.get(call.token, BOT), _within(call.body["body"]))
    )


@route("PATCH", "/issues/comments/{comment_id}", "issues pull-requests")
def edit_comment(hub, call, comment_id):
    comment = _one(hub.comments, comment_id)
    comment.body, comment.updated = _within(call.body["body"]), hub.now()
    return shapes.comment(hub, comment)


@route("DELETE", "/issues/comments/{comment_id}", "issues pull-requests", 204)
def delete_comment(hub, call, comment_id):
    hub.comments.remove(_one(hub.comments, comment_id))


@route("POST", "/issues/comments/{comment_id}/reactions", "issues pull-requests", 201)
def react(hub, call, comment_id):
    comment = _one(hub.comments, comment_id)
    comment.reactions = list(dict.fromkeys([*comment.reactions, call.body["content"]]))
    return {"content": call.body["content"]}


@route("GET", "/collaborators/{username}/permission", "")
def permission(hub, call, login):
    return {"permission": hub.permissions.get(login, "read"), "user": shapes.user(login)}


@route("GET", "/pulls", "pull-requests")
def list_pulls(hub, call):
    def head(pull):
        return f"{pull.repository.partition('/')[0]}:{pull.branch}"

    found = [each for each in _pulls(hub) if _in_state(each, call) and call.query.get("head") in (None, head(each))]
    return Page([shapes.pull(hub, each) for each in found])


@route("GET", "/pulls/{pull_number}", "pull-requests")
def get_pull(hub, call, number):
    pull = _one(_pulls(hub), number, "number")
    return shapes.pull(hub, pull) | {"changed_files": len(pull.files)}


@route("GET", "/pulls/{pull_number}/files", "pull-requests")
def list_files(hub, call, number):
    return Page([shapes.changed_file(each) for each in _one(_pulls(hub), number, "number").files[:3000]])


@route("GET", "/compare/{basehead}", "contents")
def compare(hub, call, basehead):
    base, _, head = basehead.partition("...")
    fork = _git(hub, "merge-base", "--end-of-options", base, head).decode().strip()
    names = _git(hub, "diff", "--name-only", "--no-renames", "-z", fork, head).decode().split("\0")[:-1]
    return {"merge_base_commit": {"sha": fork}, "files": [shapes.changed_file(name) for name in names[:300]]}


@route("GET", "/contents/{path}", "contents")
def contents(hub, call, path):
    if "raw" not in call.headers.get("Accept", ""):
        raise Refusal(415, "The fake serves only the raw media type")
    commit = call.query.get("ref", "HEAD")
    return hub.contents[commit, path] if (commit, path) in hub.contents else _git(hub, "show", f"{commit}:{path}")


@route("GET", "/actions/runs/{run_id}", "actions")
def get_run(hub, call, run_id):
    return shapes.run(hub, _one(hub.runs.values(), run_id))


@route("GET", "/actions/workflows/{workflow_id}/runs", "actions")
def list_runs(hub, call, workflow):
    def matches(run):
        own = {"head_sha": run.head, "event": run.event, "branch": run.branch, "status": run.status}
        recent = run.created >= call.query.get("created", "").removeprefix(">=")
        return recent and all(call.query.get(key, value) == value for key, value in own.items())

    runs = [run for run in reversed(hub.runs.values()) if run.workflow == _workflow_id(workflow) and matches(run)]
    return Page([shapes.run(hub, run) for run in runs], "workflow_runs")


def _workflow_id(name):
    if name != "xpu-ci.yml" and not name.isdecimal():
        raise Refusal(404, "Not Found")
    return int(name) if name.isdecimal() else 1


@route("POST", "/actions/workflows/{workflow_id}/dispatches", "actions")
def dispatch(hub, call, workflow):
    _workflow_id(workflow)
    run = hub.add_run(head="0" * 40, event="workflow_dispatch")
    run.branch, run.inputs, run.status = call.body["ref"], call.body["inputs"], "queued"
    shown = shapes.run(hub, run)
    return {"workflow_run_id": run.id, "run_url": shown["url"], "html_url": shown["html_url"]}


@route("GET", "/actions/runs/{run_id}/jobs", "actions")
def list_jobs(hub, call, run_id):
    run = _one(hub.runs.values(), run_id)
    jobs = [job for job in run.jobs if call.query.get("filter") == "all" or job.attempt == run.attempt]
    if hub.lists_checks_as_jobs:
        own = (each for each in hub.checks if each.head_sha == run.head)
        jobs += [Job(each.id, each.name, each.conclusion, None, 1, each.started, "") for each in own]
    return Page([shapes.job(hub, run, job) for job in jobs], "jobs")


@route("GET", "/actions/runs/{run_id}/artifacts", "actions")
def list_artifacts(hub, call, run_id):
    return Page([shapes.artifact(each) for each in _one(hub.runs.values(), run_id).artifacts], "artifacts")


@route("GET", "/actions/artifacts/{artifact_id}/{archive_format}", "actions", 302)
def download_artifact(hub, call, artifact_id, archive_format):
    artifact = _one((each for run in hub.runs.values() for each in run.artifacts), artifact_id)
    if artifact.expired:
        raise Refusal(410, "Artifact has expired")
    return Download(artifact.data)


@route("GET", "/actions/jobs/{job_id}/logs", "actions", 302)
def download_log(hub, call, job_id):
    job = _one((each for run in hub.runs.values() for each in run.jobs), job_id)
    if job.log is None:
        raise Refusal(404, "Not Found")
    return Download(
        ("\ufeff" + "".join(f"{job.started[:-1]}.0000000Z {line}\n" for line in job.log.splitlines())).encode()
    )


def _rerun(hub, run, wanted):
    names = [job.name for job in run.jobs if job.attempt == run.attempt and wanted(job)]
    if run.status != "completed":
        raise Refusal(403, "This workflow is already running")
    if not names or run.attempt > 50:
        raise Refusal(403, "This workflow run cannot be retried")
    hub.start_attempt(run, names)
    return {}


@route("POST", "/actions/runs/{run_id}/rerun", "actions", 201)
def rerun_all(hub, call, run_id):
    run = _one(hub.runs.values(), run_id)
    answer = _rerun(hub, run, lambda job: True)
    run.artifacts.clear()  # unlike a rerun of some jobs
    return answer


@route("POST", "/actions/runs/{run_id}/rerun-failed-jobs", "actions", 201)
def rerun_failed(hub, call, run_id):
    return _rerun(hub, _one(hub.runs.values(), run_id), lambda job: job.conclusion in FAILED)


@route("POST", "/actions/jobs/{job_id}/rerun", "actions", 201)
def rerun_job(hub, call, job_id):
    job = _one((each for run in hub.runs.values() for each in run.jobs), job_id)
    return _rerun(hub, next(run for run in hub.runs.values() if job in run.jobs), lambda each: each is job)


@route("GET", "/commits/{ref}/check-runs", "checks")
def list_checks(hub, call, commit):
    found = [
        each for each in hub.checks if each.head_sha == commit and call.query.get("check_name") in (None, each.name)
    ]
    if call.query.get("filter") != "all":
        found = list({each.name: each for each in found}.values())
    return Page([shapes.check(hub, each) for each in reversed(found)], "check_runs")


def _update_check(hub, check, body):
    output = dict(body.get("output", {}))
    for key in ("summary", "text"):
        _within(output.get(key, "").encode(), 65_535)
    for each in output.get("annotations", ()):
        _within(each.get("title"), 255)
        _within(each["message"].encode())
        if not 1 <= each["start_line"] <= each["end_line"] < 2**31:
            raise Refusal(422, "Validation Failed: bad line")
    check.annotations += output.pop("annotations", [])
    vars(check).update({key: value for key, value in body.items() if key != "output"}, **output)
    if check.conclusion:
        check.status = "completed"
    return shapes.check(hub, check)


@route("POST", "/check-runs", "checks", 201)
def create_check(hub, call):
    check = Check(hub.next_id(), call.body["head_sha"], call.body["name"], hub.now())
    answer = _update_check(hub, check, call.body)
    hub.checks.append(check)
    return answer


@route("PATCH", "/check-runs/{check_run_id}", "checks")
def edit_check(hub, call, check_id):
    return _update_check(hub, _one(hub.checks, check_id), call.body)


@route("GET", "/check-runs/{check_run_id}/annotations", "checks")
def list_annotations(hub, call, job_id):
    job = _one((each for run in hub.runs.values() for each in run.jobs), job_id)
    return Page([{"message": each} for each in job.annotations])


@route("POST", "/statuses/{sha}", "statuses", 201)
def create_status(hub, call, sha):
    if max(_within(call.body["description"], 140)) > "\uffff":
        raise Refusal(422, "Validation Failed: description doesn't accept 4-byte Unicode")
    hub.statuses.append(call.body | {"sha": sha})
    return call.body


@route("GET", "/statuses/{ref}", "statuses", template="/commits/{ref}/statuses")
def list_statuses(hub, call, sha):
    """The description names this older address only in its text."""
    own = [each for each in reversed(hub.statuses) if each["sha"] == sha]
    return Page([{"context": each["context"], "state": each["state"]} for each in own])
