"""`openenv-core`, the client's first name, overwrites `openenv`, so it is installed apart."""

import json
import os
import subprocess
import sys

import pytest

PLAY = """
import json, sys, openenv
from openenv.core import GenericEnvClient

with GenericEnvClient(base_url=sys.argv[1]).sync() as stock:
    stock.reset(seed=7)
    results = [stock.step({"text": text}) for text in sys.argv[2:]]
print(json.dumps([openenv.__file__, results[-1].done, results[-1].observation["success"]]))
"""


@pytest.mark.peers
def test_the_last_openenv_core_client_plays_a_whole_episode(server_url, local, tmp_path):
    install = ["pip", "install", "--no-deps", f"--target={tmp_path}", "openenv-core==0.3.0"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    replies = [step.text for step in local.play("forge", seed=7).steps]
    command = [sys.executable, "-c", PLAY, server_url, *replies]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    source, done, success = json.loads(printed.splitlines()[-1])
    assert source.startswith(str(tmp_path)) and done and success
