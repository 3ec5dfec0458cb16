"""An OpenAI-compatible endpoint on loopback, and scripts for it that play the nine roles well."""

import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from forgerl_envs.forge import AGENTS
from forgerl_envs.forge.project import Fault, write_code, write_tests
from forgerl_envs.keyed import Key

KEY = "sk-test-0123456789abcdef"
USAGE = {"prompt_tokens": 700, "completion_tokens": 211, "total_tokens": 911}
CALL = USAGE["total_tokens"]
NOTHING_FOUND = '{"findings": []}'


@dataclass
class Raw:
    """An answer other than a clean completion. It is held back until `gate` is set."""

    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    gate: threading.Event | None = None


def completion(text, finish="stop", usage=USAGE):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": usage})


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict

    @property
    def role(self):
        first = self.body["messages"][0]
        named = re.match(r"You are the (\w+)", first["content"])
        return named[1].lower() if named and first["role"] == "system" else "policy"

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def task_path(self):
        return re.search(r"^T\d+, ([\w/]+\.py): ", self.text, re.MULTILINE)[1]


class ScriptedEndpoint:
    """A role gets its `queued` answers first, and then those of `script`."""

    def __init__(self):
        self.reset()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                answer = endpoint._answer(Asked(self.path, headers, body))
                if answer.gate:
                    answer.gate.wait(120)
                text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
                self.send_response(answer.status)
                for name, value in {"Content-Type": "application/json", **answer.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # A client that gave up has gone.
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.script = lambda asked: ""
        self.queued = defaultdict(list)
        self.asked = []

    def queue(self, role, *answers):
        self.queued[role] += answers

    def asked_of(self, role):
        return [asked for asked in self.asked if asked.role == role]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, asked):
        self.asked.append(asked)
        waiting = self.queued[asked.role]
        answer = waiting.pop(0) if waiting else self.script(asked)
        return answer if isinstance(answer, Raw) else completion(answer)


def fenced(source):
    return f"```python\n{source}```"


def spec_of(project, without=()):
    kept = [each for each in project.requirements if each.id not in without]
    return json.dumps({"requirements": [{"id": each.id, "text": each.text} for each in kept]})


def suite_of(task, faults=None):
    tests = [
        {"name": s.name, "requirement": s.requirement, "calls": [c._asdict() for c in s.calls]}
        for s in write_tests(task, faults).scenarios
    ]
    return json.dumps({"tests": tests})


def buggy(task):
    return fenced(write_code(task, {Fault.BUG: Key()}).text)


def capable(*projects):
    """Answers with a generated project's reference, as a model that makes no mistake would."""

    def script(asked):
        if asked.role in ("security", "oversight", "reviewer"):
            return NOTHING_FOUND
        project = next(each for each in projects if each.name in asked.text)
        paths = [{"path": task.path, "purpose": task.title} for task in project.tasks]
        upstream = {
            "intake": spec_of(project),
            "architect": json.dumps({"modules": paths}),
            "planner": json.dumps({"tasks": paths}),
        }
        if asked.role in upstream:
            return upstream[asked.role]
        task = next(task for task in project.tasks if task.path == asked.task_path)
        if asked.role == "qa":
            return suite_of(task)
        verdict = '{"cause": "code", "explanation": "a slip"}\n' if asked.role == "recovery" else ""
        return verdict + fenced(write_code(task).text)

    return script


def live_flags(endpoint):
    return [f"--llm-url={endpoint.url}", "--llm-model=team-model"]


ROLES = [role.value for role in AGENTS]
