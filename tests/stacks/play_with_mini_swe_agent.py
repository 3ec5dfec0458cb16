"""Runs mini-swe-agent's own agent on a repository, in each way that the docs show."""

import json
import os
import runpy
import sys

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments import get_environment
from minisweagent.models.test_models import DeterministicModel, make_output

from forgerl import Client, ForgeRLError
from forgerl.mini_swe_agent import Config, play
from forgerl.sessions import SessionFactory

example, model_url, reset, games = json.load(sys.stdin)
client = Client(os.environ["FORGERL_URL"], os.environ["FORGERL_TOKEN"])
assert Config(url="http://me:hunter2@host").model_dump()["url"] == "http://***@host"


def from_config(commands, params, config, closed=False):
    kind = {"environment_class": "forgerl.mini_swe_agent.ForgeRLEnvironment"}
    try:
        environment = get_environment(kind | config | {"reset": reset | params})
    except ValueError as error:
        return str(error)
    outputs = [make_output("", [{"command": command}], cost=0) for command in commands]
    model = DeterministicModel(outputs=outputs)
    agent = DefaultAgent(model, environment, **get_config_from_spec("mini.yaml")["agent"])
    if closed:
        environment.episode.close()
    try:
        agent.run(environment.statement)
    except ForgeRLError as error:
        return error.code
    return agent.serialize()


session = SessionFactory(client, agent=play, llm_url=model_url, model="m").create(reset)
trained = {
    "exit": session.wait_for_completion(),
    "reward": session.verify([]).env_reward,
    "replies": [
        bytes(t.completion_token_ids).decode() for t in session.fetch_training_trace().turns
    ],
}
sys.argv[1:] = [reset["env"], model_url, "m"]
runpy.run_path(example)
print(json.dumps([trained, *(from_config(*game) for game in games)]))
