"""Loopback stand-ins for the Docker Engine API and for the Hugging Face Hub."""

import base64
import json
import re
import struct
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from forgerl_training.local_server import LocalServer
from wire import BEYOND_LOOPBACK


class StandIn:
    """Answers with the method that `ROUTES` names for a request: a status, and JSON or bytes."""

    ROUTES = ()

    def __enter__(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                line = f"{self.command} {unquote(urlsplit(self.path).path)}"
                status, reply = stand_in.dispatch(line, self.headers, body)
                content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def dispatch(self, line, headers, body):
        for pattern, name in self.ROUTES:
            if re.fullmatch(pattern, line):
                return getattr(self, name)(body)
        return 404, {"message": f"no route {line}", "error": f"no route {line}"}


class Engine(StandIn):
    """Has one container at a time. That of the image `forgerl` is a real server process."""

    ROUTES = (
        (r"GET /version", "version"),
        (r"POST /v[\d.]+/containers/create", "create"),
        (r"GET /v[\d.]+/containers/c1/json", "inspect"),
        (r"POST /v[\d.]+/containers/c1/start", "start"),
        (r"GET /v[\d.]+/containers/c1/logs", "logs"),
        (r"POST /v[\d.]+/containers/c1/stop", "stop"),
        (r"DELETE /v[\d.]+/containers/c1", "remove"),
    )

    def __init__(self):
        self.created, self.status, self._port, self._log = None, None, None, b""
        self._running = ExitStack()

    def version(self, body):
        return 200, {"ApiVersion": "1.47"}

    def create(self, body):
        asked = json.loads(body)
        if asked["Image"] not in ("forgerl", "crashes", "hangs", "unstartable"):
            return 404, {"message": f"No such image: {asked['Image']}"}
        self.created, self.status = asked, "created"
        return 201, {"Id": "c1"}

    def start(self, body):
        image = self.created["Image"]
        if image == "unstartable":
            return 500, {"message": "failed to set up container networking"}
        if image == "forgerl":
            variables = dict(pair.split("=", 1) for pair in self.created["Env"])
            # Its flags put it on loopback, whatever FORGERL_HOST and FORGERL_PORT say.
            server = LocalServer(args=[f"--host={BEYOND_LOOPBACK}"], env=variables)
            self._running.enter_context(server)
            self._port, self._log = server.url.rpartition(":")[2], server.log().encode()
        self.status = "exited" if image == "crashes" else "running"
        return 204, b""

    def inspect(self, body):
        published = self._port and [{"HostIp": "127.0.0.1", "HostPort": self._port}]
        return 200, {
            "Id": "c1",
            "Config": {"Tty": False},
            "State": {"Status": self.status, "ExitCode": 3 if self.status == "exited" else 0},
            "NetworkSettings": {"Ports": {"8000/tcp": published}},
        }

    def logs(self, body):
        line = b"Error: no such plugin\n" if self.status == "exited" else self._log
        return 200, line and struct.pack(">BxxxL", 2, len(line)) + line

    def stop(self, body):
        self._running.close()
        return 204, b""

    def remove(self, body):
        self.status = "removed"
        return self.stop(body)


class Hub(StandIn):
    """Lets the bearer of `TOKEN` create and fill the Space `team/forge`."""

    TOKEN = "hf_stand_in"
    ROUTES = (
        (r"POST /api/repos/create", "create"),
        (r"POST /api/validate-yaml", "validate"),
        (r"GET /api/spaces/team/forge(/revision/main)?", "info"),
        (r"GET /api/spaces/team/forge/tree/main", "tree"),
        (r"POST /api/spaces/team/forge/preupload/main", "preupload"),
        (r"POST /api/spaces/team/forge/commit/main", "commit"),
    )

    def __init__(self):
        self.created, self.files = None, {}

    def dispatch(self, line, headers, body):
        if headers["Authorization"] != f"Bearer {self.TOKEN}":
            return 401, {"error": "Invalid user token."}
        return super().dispatch(line, headers, body)

    def create(self, body):
        status = 409 if self.created else 200
        self.created = self.created or json.loads(body)
        return status, {"url": f"http://{self.address}/spaces/team/forge"}

    def validate(self, body):
        return 200, {}

    def info(self, body):
        private = self.created.get("private") or self.created.get("visibility") == "private"
        return 200, {"id": "team/forge", "sha": "0" * 40, "private": private}

    def tree(self, body):
        return 200, [{"type": "file", "path": p, "size": 1, "oid": "0" * 40} for p in self.files]

    def preupload(self, body):
        verdict = {"uploadMode": "regular", "shouldIgnore": False}
        return 200, {"files": [{"path": f["path"], **verdict} for f in json.loads(body)["files"]]}

    def commit(self, body):
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                self.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.files[line["value"]["path"]]
        url = f"http://{self.address}/spaces/team/forge/commit/{'1' * 40}"
        return 200, {"commitUrl": url, "commitOid": "1" * 40}
