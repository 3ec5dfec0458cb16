import json

import pytest

from forgerl import RequestRefused
from support import VERSIONED, run_forgerl


def old_record(text, reward, version="1"):
    step = {"text": text, "reward": reward, "digest": "0badf00d"}
    params = {"env": "double", "seed": 4}
    head = {"format": 1, "episode_id": "old", "env_version": version, "params": params}
    return {**head, "steps": [step], "success": bool(reward)}


def test_the_newest_major_is_the_default_and_older_ones_can_be_asked_for(plugged):
    (info,) = [env for env in plugged.envs() if env.name == "double"]
    assert (info.version, info.versions) == ("2.0", [1, 2])
    newest, older = plugged.reset("double", seed=4), plugged.reset("double", seed=4, version=1)
    assert newest.observation.prompt == "What is twice 400?"
    assert older.observation.prompt == "What is twice 4?"
    assert (newest.record().env_version, older.record().env_version) == ("2.0", "1.1")
    assert plugged.reset(**older.record().params).observation.prompt == "What is twice 4?"
    with pytest.raises(RequestRefused, match="major versions are: 1, 2"):
        plugged.reset("double", version=3)


def test_an_older_minor_replays_whatever_its_prompts_were(plugged):
    episode = plugged.restore(old_record("8", 1.0))
    assert (episode.observation.success, episode.corrections) == (True, [])


def test_a_step_now_judged_otherwise_is_corrected_with_both_scores(plugged):
    episode = plugged.restore(old_record("+8", 0.0))
    assert [(c.step, c.recorded, c.reward) for c in episode.corrections] == [(1, 0, 1)]
    assert (episode.total_reward, episode.record().env_version) == (1, "1.1")
    assert plugged.restore(episode.record()).corrections == []


@pytest.mark.parametrize(
    ("version", "code"),
    [("1.1", "record_altered"), ("1.2", "record_version"), ("3", "record_version")],
)
def test_only_an_older_minor_is_forgiven(plugged, version, code):
    with pytest.raises(RequestRefused) as refusal:
        plugged.restore(old_record("+8", 0.0, version))
    assert refusal.value.code == code


def test_the_replay_command_reports_corrections_and_succeeds(tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_text(json.dumps(old_record("+8", 0.0)))
    done = run_forgerl("replay", path, "--plugin", VERSIONED)
    assert done.returncode == 0, done.stderr
    assert "step 1 is corrected: it earned 0, and now earns 1." in done.stdout
