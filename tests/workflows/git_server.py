"""Real git over HTTP on 127.0.0.1, behind tokens, with faults to inject."""

import base64
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(root, tokens):
    """Serves the repositories below `root`. `tokens` maps each to its permissions, as the fake GitHub's do.

    The server has `url`, `sent` (the token of each request) and `faults`: (end of the path, whether it lands) pairs,
    each of which answers one request with 502.
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.root, server.tokens, server.sent, server.faults = root, tokens, [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode().partition(":")[2]
        self.server.sent.append(token)
        enough = ["write"] if "git-receive-pack" in self.path else ["read", "write"]
        if self.server.tokens.get(token, {}).get("contents") not in enough:
            return self._answer(403)
        if fault := next((each for each in self.server.faults if path.endswith(each[0])), None):
            self.server.faults.remove(fault)
            if fault[1]:
                self._backend(path, query, body)
            return self._answer(502)
        head, _, data = self._backend(path, query, body).partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._answer(int(headers.pop("Status", "200")[:3]), headers, data)

    def _backend(self, path, query, body):
        env = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REMOTE_USER": "user",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        return subprocess.run(["git", "http-backend"], input=body, env=os.environ | env, capture_output=True).stdout

    def _answer(self, status, headers=None, data=b""):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": str(len(data))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = _serve

    def log_message(self, *args):
        pass
