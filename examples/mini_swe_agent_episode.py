"""mini-swe-agent plays one task of a repository, with its stock prompts.

With `forgerl serve` running: python examples/mini_swe_agent_episode.py ENV MODEL_URL MODEL [SEED]
"""

import os
import sys

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.models import get_model

from forgerl.mini_swe_agent import ForgeRLEnvironment

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"  # Or LiteLLM downloads a price list.
name, model_url, model_name = sys.argv[1:4]
seed = int(sys.argv[4]) if len(sys.argv) > 4 else 0

config = get_config_from_spec("mini.yaml")
config["model"]["model_kwargs"]["api_base"] = model_url
config["model"]["cost_tracking"] = "ignore_errors"
model = get_model(f"hosted_vllm/{model_name}", config["model"])

environment = ForgeRLEnvironment(reset={"env": name, "seed": seed}, **config["environment"])
outcome = DefaultAgent(model, environment, **config["agent"]).run(environment.statement)
print(outcome["exit_status"], environment.episode.total_reward)
environment.episode.close()
