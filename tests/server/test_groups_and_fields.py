import pickle

import pytest

from forgerl import Client, RequestRefused
from forgerl.rollouts import play
from forgerl.wire import compact
from wire import metric, refusal, reset, socket

ALWAYS = {"episode_id", "env", "seed", "level", "step_count", "success", "stop_reason"}


def test_one_reset_makes_a_group_whose_members_each_count(toys, http):
    group = toys.reset_group(3, "notebook", curriculum="group", episode_id="leader")
    assert group[0].id == "leader" and len({episode.id for episode in group}) == 3
    assert len({episode.observation.seed for episode in group}) == 1
    toys.step_batch(list(zip(group, ["win", "lose", "win"], strict=True)))
    (level,) = toys.curriculum()["group"]["notebook"]["levels"]
    assert (level["episodes"], level["successes"]) == (3, 2)
    for episode in group:
        held = http.get(f"/episodes/{episode.id}").json()
        assert compact(episode.record().model_dump(exclude_unset=True)) == held


def test_each_group_of_a_batch_fails_alone(toys, http):
    one, error, two = toys.reset_groups([{"env": "notebook"}, {"env": "no"}, {"seed": 2}], 200)
    assert (len(one), error.code, len(two)) == (200, "unknown_env", 200)
    toys.free([*one, *two])
    with pytest.raises(RequestRefused, match="--max-fork"):
        toys.reset_group(1025, "notebook")
    with pytest.raises(RequestRefused, match="'group'"):
        toys.reset_group(0, "notebook")
    too_many = http.post("/batch/reset?group=1000", json={"items": [{}] * 5})
    assert "--max-batch" in refusal(too_many, 413)["message"]


def test_every_route_sends_the_fields_asked_for(http, toy_server):
    query, episode = "?fields=update,seed", reset(http)
    move = {"episode_id": episode, "action": {"text": "a"}}
    results = [
        http.post(f"/reset{query}").json(),
        http.post(f"/step{query}", json=move).json(),
        http.post(f"/episodes{query}", json=http.get(f"/episodes/{episode}").json()).json(),
        *http.post(f"/reset{query}&group=2").json()["items"],
        *http.post(f"/batch/reset{query}", json={"items": [{}]}).json()["items"],
        *http.post(f"/batch/step{query}", json={"items": [move]}).json()["items"],
        *http.post(f"/episodes/{episode}/fork{query}").json()["items"],
    ]
    with socket(toy_server.url, query) as send:
        results += [send({"type": "reset"})["data"]]
        results += [send({"type": "step", "data": {"text": "a"}})["data"]]
    assert [set(result["observation"]) for result in results] == [{*ALWAYS, "update"}] * 10


def test_an_unknown_field_is_refused_before_the_step(http, toy_server):
    move = {"episode_id": reset(http), "action": {"text": "a"}}
    assert "'prompt'" in refusal(http.post("/step?fields=promt", json=move), 422)["message"]
    assert http.post("/step?fields=", json=move).json()["observation"]["step_count"] == 1
    with socket(toy_server.url, "?fields=promt") as send:
        assert "'prompt'" in send({"type": "reset"})["data"]["message"]


def test_a_field_that_is_left_out_is_not_computed(local, monkeypatch):
    episode = local.step(local.reset("logic_maze", seed=1), "A")
    for method in ("describe_update", "list_tools"):
        monkeypatch.setattr(episode.env, method, None)
    assert episode.result("id", {"prompt"})["observation"]["prompt"] == episode.view.prompt


def test_a_client_plays_on_the_fields_that_it_names(toy_server, http):
    async def policy(rollout):
        return "win" if rollout.observation.prompt.endswith("on") else "on"

    with pickle.loads(pickle.dumps(Client(toy_server.url, fields=["prompt"]))) as client:
        episode = client.reset("notebook")
        episode.step("first")
        http.delete(f"/episodes/{episode.id}")
        assert play([episode], policy)[0].total_reward == 5
    for left_out in ("update", "info"):
        with pytest.raises(AttributeError, match=left_out):
            getattr(episode.observation, left_out)


def test_a_group_shares_equal_steps_and_never_what_is_recorded(toys, http, tmp_path):
    waits = 'forgerl_cache_total{effect="wait",result="miss"}'
    before, group = metric(http, waits), toys.reset_group(6, "notebook", seed=1)
    (tmp_path / "open").touch()
    texts = [*[f"wait {tmp_path}/open"] * 3, "roll", "roll", "crash"]
    *results, crashed = toys.step_batch(list(zip(group, texts, strict=True)))
    assert metric(http, waits) == before + 1 and crashed.status == 500
    assert len({result.observation.prompt for result in results}) == 3
    assert [result.observation.episode_id for result in results] == [e.id for e in group[:5]]
    endings = toys.step_batch(list(zip(group[:3], ["win", "lose", "win"], strict=True)))
    assert [result.observation.success for result in endings] == [True, False, True]


def test_a_shared_step_comes_before_the_next_step_of_its_episode(toys, http):
    first, second = toys.reset_group(2, "notebook", seed=1)
    moves = [(first, "a"), (second, "a"), (second, "b")]
    items = [{"episode_id": episode.id, "action": {"text": text}} for episode, text in moves]
    results = http.post("/batch/step", json={"items": items}).json()["items"]
    assert results[2]["observation"]["prompt"] == "seed 1\na\nb"
