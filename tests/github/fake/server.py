"""The fake's HTTP side: tokens, paging, redirects, injected faults and the request log."""

import json
import re
import threading
import traceback
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.github.fake import openapi, shapes
from tests.github.fake.routes import ROUTES, Download, Page, Refusal
from tests.github.fake.state import State

SCOPES = ("actions", "checks", "contents", "issues", "pull-requests", "statuses")


@dataclass
class Call:
    verb: str
    path: str
    query: dict
    headers: object
    body: object
    status: int = 0

    @property
    def token(self):
        return self.headers.get("Authorization", "").partition(" ")[2]

    @property
    def is_download(self):
        return bool(re.search(r"^/_blobs/|/zip$|/logs$", self.path))


@dataclass
class _Fault:
    verb: str
    pattern: str
    status: int
    times: int
    landed: bool
    headers: dict
    message: str


class FakeGitHub(State):
    """See the package's docstring. `prefix="/api/v3"` makes it an Enterprise host."""

    token = "fake-token-that-may-write"
    read_token = "fake-token-that-only-reads"

    def __init__(self, repository="acme/ops", *, git_dir=None, port=0, prefix=""):
        super().__init__(repository, git_dir)
        self.tokens = {self.token: dict.fromkeys(SCOPES, "write"), self.read_token: dict.fromkeys(SCOPES, "read")}
        self.logins = {}  # token -> the person whose own it is
        self.requests = []
        self.violations = []
        self._faults = []
        self._blobs = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._storage = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)  # downloads come from another origin
        self._server.hub = self._storage.hub = self
        self._prefix = prefix
        self.server_url = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.server_url + prefix
        self.api, self.web = f"{self.url}/repos/{repository}", f"{self.server_url}/{repository}"

    def __enter__(self):
        for server in self._server, self._storage:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        for server in self._server, self._storage:
            server.shutdown()
            server.server_close()
        assert not self.violations, "\n".join(self.violations[:10])

    def env(self, event_file=None, event=None, *, token=None):
        """The variables of a job. `event` is one of the `*_event` pairs below, and is written to `event_file`."""
        env = {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.server_url,
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_TOKEN": self.token if token is None else token,
        }
        if event:
            event_file.write_text(json.dumps(event[1]), encoding="utf-8")
            env |= {"GITHUB_EVENT_NAME": event[0], "GITHUB_EVENT_PATH": str(event_file)}
        return env

    def _event(self, name, action, **payload):
        repository = shapes.repository(self.repository)
        return name, {"action": action, "repository": repository, **payload}

    def workflow_run_event(self, run):
        return self._event("workflow_run", "completed", workflow_run=shapes.run(self, run))

    def schedule_event(self):
        return "schedule", {"schedule": "41 * * * *", "repository": shapes.repository(self.repository)}

    def pull_request_event(self, pull):
        return self._event("pull_request", "synchronize", number=pull.number, pull_request=shapes.pull(self, pull))

    def merge_group_event(self, run):
        branch, base = re.fullmatch(r"gh-readonly-queue/(.+)/pr-\d+-(\w+)", run.branch).groups()
        ends = {"head_ref": f"refs/heads/{run.branch}", "base_ref": f"refs/heads/{branch}", "base_sha": base}
        return self._event("merge_group", "checks_requested", merge_group={"head_sha": run.head, **ends})

    def comment_event(self, comment):
        issue = shapes.issue(self, self.issues[comment.number])
        return self._event("issue_comment", "created", issue=issue, comment=shapes.comment(self, comment))

    def fail(self, verb, pattern, status, *, times=1, landed=False, headers=None, message="Server Error"):
        """Fails the next requests whose path matches. By default a 5xx asks for no wait, so that tests are quick."""
        headers = ({"Retry-After": "0"} if status >= 500 else {}) if headers is None else headers
        self._faults.append(_Fault(verb, pattern, status, times, landed, headers, message))

    def serve(self, call):
        """The status, headers and content of the answer."""
        with self._lock:
            self.requests.append(call)
            due = (each for each in self._faults if each.times and each.verb == call.verb)
            fault = next((each for each in due if re.search(each.pattern, call.path)), None)
            answer = self._answer(call) if not fault or fault.landed else None
            if fault:
                fault.times -= 1
                answer = fault.status, fault.headers, {"message": fault.message}
            call.status = answer[0]
            return answer

    def _answer(self, call):
        try:
            return self._blob(call) if call.path.startswith("/_blobs/") else self._operation(call)
        except Refusal as refusal:
            return refusal.args[0], {}, {"message": refusal.args[1]}
        except Exception:
            self.violations.append(traceback.format_exc())
            return 400, {}, {"message": "The fake broke"}

    def _blob(self, call):
        if "Authorization" in call.headers:
            self.violations.append("a token was sent to the download host")
        if call.path not in self._blobs:
            raise Refusal(403, "The signature has expired")
        return 200, {}, self._blobs.pop(call.path)

    def _operation(self, call):
        root = f"{self._prefix}/repos/{self.repository}"
        if call.path == f"{self._prefix}/user":
            if call.token not in self.logins:
                raise Refusal(403, "Resource not accessible by integration")
            return 200, {}, shapes.user(self.logins[call.token])
        if not f"{call.path}/".startswith(f"{root}/"):
            raise Refusal(404, "Not Found")
        for route in ROUTES:
            if route.verb == call.verb and (found := route.pattern.fullmatch(call.path.removeprefix(root))):
                break
        else:
            raise LookupError(f"the fake has no {call.verb} {call.path}")
        self._authorise(call, route)
        described = openapi.operation(route.verb, route.template)
        if faults := described and described.request_faults(call.query, call.body):
            self.violations += [f"request {call.verb} {call.path}: {fault}" for fault in faults]
            raise Refusal(422, "Invalid request")
        headers, value = self._presented(call, route.handler(self, call, *map(unquote, found.groups())))
        if described and not isinstance(value, bytes):
            value, faults = described.answer(route.status, value)
            self.violations += [f"answer to {call.verb} {call.path}: {fault}" for fault in faults]
        return route.status, headers, value

    def _authorise(self, call, route):
        """The repository is public, but downloads and writes need a token."""
        token = call.token
        if not token and call.verb == "GET" and route.scope and route.status != 302:
            return
        if token not in self.tokens:
            raise Refusal(401, "Bad credentials" if token else "Requires authentication")
        enough = ("read", "write") if call.verb == "GET" else ("write",)
        if route.scope and not any(self.tokens[token].get(scope) in enough for scope in route.scope.split()):
            raise Refusal(403, "Resource not accessible by integration")

    def _presented(self, call, value):
        if isinstance(value, Download):
            path = f"/_blobs/{self.next_id()}"
            self._blobs[path] = value.data
            return {"Location": f"http://127.0.0.1:{self._storage.server_port}{path}?sig=0123456789abcdef"}, None
        if not isinstance(value, Page):
            return {}, value
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        items = value.items[(page - 1) * size : page * size]
        link = f'<{self.server_url}{call.path}?{urlencode(call.query | {"page": page + 1})}>; rel="next"'
        headers = {"Link": link} if page * size < len(value.items) else {}
        return headers, {"total_count": len(value.items), value.key: items} if value.key else items


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        address = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(
            self.command, address.path, dict(parse_qsl(address.query)), self.headers, json.loads(sent or "null")
        )
        status, headers, value = self.server.hub.serve(call)
        if not status:
            return
        data = value if isinstance(value, bytes) else b"" if value is None else json.dumps(value).encode()
        kind = "application/octet-stream" if isinstance(value, bytes) else "application/json; charset=utf-8"
        self.send_response(status)
        for name, text in {**headers, "Content-Type": kind, "Content-Length": str(len(data))}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *args):
        pass
