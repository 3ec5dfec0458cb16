"""The real `datasets` library, against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40
CARD = """---
configs:
- config_name: main
  data_files: [{split: train, path: main-train.jsonl}, {split: test, path: main-test.jsonl}]
- config_name: other
  data_files: [{split: train, path: main-test.jsonl}]
---
"""
FILES = {
    "README.md": CARD.encode(),
    "main-train.jsonl": b'{"question": "1+1?", "answer": "2"}\n{"question": "1+2?", "answer": "3"}',
    "main-test.jsonl": b'{"question": "2+2?", "answer": "4"}',
}
ENTRIES = [
    {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
    for name, data in FILES.items()
]


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        path = unquote(urlsplit(self.path).path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, error = 200, b"", None
        if "/datasets/someone/sums" not in path:
            status, error = 404, "RepoNotFound"
        elif "/resolve/" in path and (name := path.rpartition("/")[2]) in FILES:
            body = FILES[name]
        elif path.endswith((f"/tree/{COMMIT}", f"/paths-info/{COMMIT}")):
            body = json.dumps(ENTRIES).encode()
        elif "/resolve/" in path or "/tree/" in path:
            status, error = 404, "EntryNotFound"
        else:
            body = json.dumps({"id": "someone/sums", "sha": COMMIT}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *arguments):
        pass


SCRIPT = """
import datasets
datasets.config.USE_PARQUET_EXPORT = False  # It would ask another host.
from forgerl_envs.data import load_dataset
from forgerl_envs.core.errors import RequestError
for source in ("someone/sums:main", "someone/sums", "someone/nothing"):
    try:
        dataset = load_dataset(f"mine={source}")
        print(dataset.describe().rows, dataset.table[2].prompt, dataset.origin())
    except RequestError as error:
        print(error)
"""


def test_a_hub_name_gives_its_splits_or_a_reason(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if "HF_" not in name} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
            "USE_TORCH": "0",
        }
        command = [sys.executable, "-c", SCRIPT]
        done = subprocess.run(command, capture_output=True, text=True, env=variables, cwd=tmp_path)
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    loaded, no_subset, missing = done.stdout.splitlines()
    assert loaded == (
        "{'train': 2, 'validation': 0, 'test': 1} 2+2? {'datasets': ['mine=hf://someone/sums:main']}"
    )
    assert "['main', 'other']" in no_subset and "someone/sums:SUBSET" in no_subset
    assert "Cannot load someone/nothing from the hub" in missing
