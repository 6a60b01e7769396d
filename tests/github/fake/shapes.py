"""The fake's records as GitHub's JSON. `openapi.py` adds the required fields that nothing here has a use for."""

from tests.github.fake.state import Pull


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def repository(full_name):
    owner, _, name = full_name.partition("/")
    return {"full_name": full_name, "name": name, "owner": user(owner), "default_branch": "main"}


def _conversation(hub, each, kind):
    return {
        "number": each.number,
        "title": each.title,
        "body": each.body,
        "state": each.state,
        "locked": each.locked,
        "user": user(each.author),
        "labels": [{"name": name} for name in each.labels],
        "author_association": "COLLABORATOR" if each.author in hub.permissions else "NONE",
        "created_at": each.created,
        "updated_at": each.created,
        "closed_at": each.created if each.state == "closed" else None,
        "html_url": f"{hub.web}/{kind}/{each.number}",
    }


def issue(hub, each):
    link = {"pull_request": {"url": f"{hub.api}/pulls/{each.number}"}} if isinstance(each, Pull) else {}
    own = {"url": f"{hub.api}/issues/{each.number}", "state_reason": each.state_reason}
    return _conversation(hub, each, "pull" if link else "issues") | own | link


def pull(hub, each):
    return _conversation(hub, each, "pull") | {
        "url": f"{hub.api}/pulls/{each.number}",
        "merged_at": each.created if each.merged else None,
        "head": {"ref": each.branch, "sha": each.head, "repo": repository(each.repository)},
        "base": {"ref": each.base_branch, "sha": each.base, "repo": repository(hub.repository)},
    }


def changed_file(each):
    if isinstance(each, str):
        return {"filename": each, "status": "modified"}
    return {"filename": each[1], "previous_filename": each[0], "status": "renamed"}


def comment(hub, each):
    return {
        "id": each.id,
        "url": f"{hub.api}/issues/comments/{each.id}",
        "body": each.body,
        "user": user(each.author),
        "created_at": each.created,
        "updated_at": each.updated,
        "html_url": f"{hub.web}/issues/{each.number}#issuecomment-{each.id}",
    }


def run(hub, each):
    return {
        "id": each.id,
        "name": "xpu-ci",
        "url": f"{hub.api}/actions/runs/{each.id}",
        "jobs_url": f"{hub.api}/actions/runs/{each.id}/jobs",
        "artifacts_url": f"{hub.api}/actions/runs/{each.id}/artifacts",
        "workflow_id": each.workflow,
        "event": each.event,
        "status": each.status,
        "conclusion": each.conclusion,
        "run_attempt": each.attempt,
        "head_sha": each.head,
        "head_branch": each.branch,
        "head_repository": repository(each.repository),
        "repository": repository(hub.repository),
        "pull_requests": [],  # as for a fork
        "created_at": each.created,
        "updated_at": each.jobs[-1].started if each.jobs else each.created,
        "html_url": f"{hub.web}/actions/runs/{each.id}",
    }


def job(hub, run, each):
    return {
        "id": each.id,
        "url": f"{hub.api}/actions/jobs/{each.id}",
        "check_run_url": f"{hub.api}/check-runs/{each.id}",
        "run_id": run.id,
        "run_attempt": each.attempt,
        "name": each.name,
        "status": "completed" if each.conclusion else "in_progress",
        "conclusion": each.conclusion,
        "started_at": each.started,
        "runner_name": each.runner,
        "html_url": f"{hub.web}/actions/runs/{run.id}/job/{each.id}",
    }


def artifact(each):
    return {"id": each.id, "name": each.name, "size_in_bytes": len(each.data), "expired": each.expired}


def check(hub, each):
    output = {"title": each.title, "summary": each.summary, "text": each.text}
    return {
        "id": each.id,
        "name": each.name,
        "url": f"{hub.api}/check-runs/{each.id}",
        "head_sha": each.head_sha,
        "status": each.status,
        "conclusion": each.conclusion,
        "external_id": each.external_id,
        "html_url": f"{hub.web}/runs/{each.id}",
        "check_suite": {"id": 1},
        "details_url": each.details_url,
        "started_at": each.started,
        "output": output | {"annotations_count": len(each.annotations)},
    }
