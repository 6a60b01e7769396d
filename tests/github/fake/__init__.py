"""A stateful fake of GitHub's REST API, on 127.0.0.1.

    with FakeGitHub(git_dir=repo) as hub:       # git_dir is optional: it answers `compare` and `contents`
        pull = hub.add_pull(head=sha, base=main_sha, files=["a.py", ("old.py", "new.py")], fork="someone")
        run = hub.add_run(pull)                 # or add_run(pull, queued=merge_sha) for a merge queue
        hub.add_job(run, "xpu-ci / plan")
        hub.add_artifact(run, "xpu-ci-plan-1", folder_or_dict)
        hub.add_job(run, "xpu-ci / cpu.ops.half.1", "failure", log="No space left on device")
        env = hub.env(tmp / "event.json", hub.workflow_run_event(run))    # GITHUB_API_URL, GITHUB_TOKEN, ...
        subprocess.run(["ci", "comment"], env=os.environ | env)
        hub.bot_comments(pull)[0].body, hub.check(pull.head).conclusion, hub.reruns, hub.requests

- A rerun raises `run.attempt`, carries the other jobs over as GitHub does, and leaves the run in progress: add the jobs
  and artifacts of the new attempt, and call `hub.finish(run)`.
- A push is `pull.head = sha` and a new run. `hub.add_comment(pull.number, login, text)` and `hub.comment_event(it)`
  give a command; `hub.permissions[login] = "write"` allows it. `hub.add_issue(title, body, labels=...)` opens an issue.
- `hub.token` may write and `hub.read_token` may not. `hub.tokens[token] = {"checks": "write"}` adds another.
- `hub.fail("POST", "/comments$", 502, landed=True)` stores a write and then fails; status 0 drops the connection.
- With `.tools/api.github.com.json`, each request and answer is checked against GitHub's OpenAPI description. Leaving
  the `with` block raises if one broke it, or if a token was sent to the download host.
"""

from tests.github.fake.server import FakeGitHub

__all__ = ["FakeGitHub"]
