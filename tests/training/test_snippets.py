"""The training snippets of the README and the playground, each through one update."""

import re
import shlex
import shutil

import pytest
from transformers import Trainer
from trl.chat_template_utils import qwen2_5_chat_template

from forgerl_cli.main import main
from forgerl_server.web.rendering import render_text
from forgerl_training.model import backend
from forgerl_training.run_folder import RunFolder
from repo_support import sample_data_dir
from support import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
HUB_NAME = re.compile(r"(?:Qwen|HuggingFaceTB|ibm-granite)/[\w.-]+")
COMMANDS = re.findall(r"^forgerl train .*", README, re.M)
(TRL_SNIPPET,) = [s for s in re.findall(r"```python\n(.*?)```", README, re.S) if "trl" in s]

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tiny_maker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_maker(tmp_path / "model", qwen2_5_chat_template)


@pytest.mark.parametrize("source", ["readme", "playground"])
def test_a_trl_snippet_trains(source, model, server_url, monkeypatch):
    states, train = [], Trainer.train

    def one_update(trainer):
        trainer.args.max_steps, trainer.generation_config.max_new_tokens = 1, 2
        train(trainer)
        states.append(trainer.state)

    monkeypatch.setattr(Trainer, "train", one_update)
    snippet = TRL_SNIPPET.replace("http://127.0.0.1:8000", server_url)
    if source == "playground":
        snippet = render_text("snippets/trl.py", url=server_url, guarded=False)
    exec(HUB_NAME.sub(model, snippet), {})
    assert [state.global_step for state in states] == [1]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_train_command_of_the_readme_makes_an_update(command, model, tmp_path, monkeypatch):
    rows = [f'{{"question": "What is {n} + 1?", "answer": {n + 1}}}\n' for n in range(40)]
    (tmp_path / "problems.jsonl").write_text("".join(rows))
    shutil.copytree(sample_data_dir(), tmp_path / ".forgerl")
    monkeypatch.setattr(backend, "SMALL_MODEL", model)
    arguments = shlex.split(HUB_NAME.sub(model, command).replace("repo/mine", "repo/sample"))
    with pytest.raises(SystemExit) as ended:
        # The model reads bytes, so the tools' schemas alone outgrow its own context.
        main([*arguments[1:], "--steps=1", "--max-tokens=4", "--context=8192"])
    assert ended.value.code == 0
    assert RunFolder(tmp_path / "runs" / "forgerl").rows()[0]["episodes"] == 32
