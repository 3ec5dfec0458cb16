import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from wire import refusal, reset, socket, step

FIELDS = {
    "episode_id", "env", "seed", "level", "step_count", "prompt", "feedback", "update",
    "tools", "tool_results", "legal_actions", "rewards", "success", "stop_reason", "info",
}  # fmt: skip


def test_a_reset_with_no_body_starts_forge_with_a_drawn_seed(http):
    results = [http.post("/reset").json() for _ in range(2)]
    assert set(results[0]) == {"observation", "reward", "done"}
    first, second = (result["observation"] for result in results)
    assert set(first) == FIELDS
    assert (first["env"], first["level"], first["success"]) == ("forge", 1, None)
    assert first["seed"] != second["seed"]


def test_state_follows_the_steps(http):
    episode = reset(http, seed=3, tier=2)
    step(http, episode, "abc")
    result = step(http, episode, "win").json()
    assert (result["done"], result["observation"]["success"]) == (True, True)
    assert result["observation"]["legal_actions"] == []
    state = http.get("/state", params={"episode_id": episode}).json()
    assert (state["step_count"], state["level"], state["total_reward"]) == (2, 2, 6)


def test_resetting_an_id_restarts_it_whatever_the_id_holds(http):
    for _ in range(2):
        assert reset(http, episode_id="run/7 é", seed=1) == "run/7 é"
        assert step(http, "run/7 é", "a").json()["observation"]["step_count"] == 1
    assert len(http.get("/episodes/run%2F7 é").json()["steps"]) == 1
    assert http.delete("/episodes/run%2F7 é").status_code == 200
    assert refusal(step(http, "run/7 é", "a"), 404)["code"] == "unknown_episode"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"sede": 1}, "'seed'"),
        ({"env": "logicmaze"}, "'logic_maze'"),
        ({"split": "tets"}, "'test'"),
        ({"view": "compat"}, "'compact'"),
        ({"seed": -1}, "'seed'"),
        ({"seed": "7"}, "integer"),
        ({"level": True}, "integer"),
        ({"level": 6}, "1 to 5"),
        ({"level": 1, "tier": 2}, "only one"),
        ({"reward": {"step_cots": 0}}, "'step_cost'"),
        ({"language": "de"}, "does not support"),
        ({"traps": 0.5}, "does not support"),
        ({"tree_depth": 1}, "does not support"),
        ({"env": "logic_maze", "domain": "legal"}, "'legal_argument'"),
        ({"mix": {"rg:algebr": 1}}, "'rg:algebra'"),
        ({"mix": {"forge": 0}}, "above 0"),
        ({"mix": {"forge": 1, "logic_maze": 1}, "traps": 0.5}, "forge does not support"),
        ([1], "JSON object"),
    ],
)
def test_a_bad_reset_names_the_nearest_valid_choice(http, body, told):
    assert told in refusal(http.post("/reset", json=body), 422)["message"]


def test_a_step_without_a_known_episode_is_told_what_to_send(http):
    missing = refusal(http.post("/step", json={"action": {"text": "qa"}}), 422)
    unknown = refusal(step(http, "nope", "qa"), 404)
    for error in (missing, unknown):
        assert '{"episode_id":' in error["message"] and "/reset" in error["message"]
    assert "episode_id" in refusal(http.get("/state"), 422)["message"]
    assert refusal(http.get("/nowhere"), 404)["code"] == "no_route"


def test_bad_steps_leave_the_episode_as_it_was(http):
    episode = reset(http)
    assert refusal(http.post("/step", content=b'{"episode_id": '), 400)["code"] == "invalid_json"
    assert refusal(http.post("/step", content=b"\xff\xfe"), 400)["code"] == "invalid_json"
    assert "action.text" in refusal(step(http, episode, [5]), 422)["message"]
    for wrong in ({"stepcount": 0}, {"step_count": -1}, {"step_count": False}):
        assert "'step_count'" in refusal(step(http, episode, "a", **wrong), 422)["message"]
    assert "'digest'" in refusal(step(http, episode, "a", digest=5), 422)["message"]
    assert step(http, episode, "win").json()["observation"]["step_count"] == 1
    assert refusal(step(http, episode, "more"), 409)["code"] == "episode_done"
    assert http.get(f"/episodes/{episode}").json()["success"] is True


def test_json_is_read_whatever_its_content_type_mark_or_surrogates(http):
    episode = reset(http)
    body = json.dumps({"episode_id": episode, "action": {"text": "\ud83d \U0001f600 \\ud83d"}})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = http.post("/step", content=b"\xef\xbb\xbf" + body.encode(), headers=headers)
    assert response.json()["observation"]["feedback"] == "\ufffd \U0001f600 \\ud83d"


def test_a_repeated_step_is_taken_once(http):
    episode = reset(http)
    first, again = (step(http, episode, "roll", step_count=0).json() for _ in range(2))
    assert first == again
    assert refusal(step(http, episode, "other", step_count=0), 409)["code"] == "step_conflict"
    assert refusal(step(http, episode, "a", step_count=5), 409)["code"] == "episode_behind"
    assert step(http, episode, "win", step_count=1).json() == (
        step(http, episode, "win", step_count=1).json()
    )


def test_our_failure_is_an_error_and_never_a_reward(http, toy_server, tmp_path):
    episode = reset(http)
    assert refusal(step(http, episode, f"outage {tmp_path}/once"), 503)["code"] == "toy_down"
    assert "secret" not in refusal(step(http, episode, "crash"), 500)["message"]
    assert http.get(f"/episodes/{episode}").json()["steps"] == []
    logged = json.loads(toy_server.log().splitlines()[-1])
    assert logged["code"] == "internal_error" and "ZeroDivisionError" in logged["traceback"]


def test_steps_on_one_episode_are_taken_in_turn_while_others_go_on(http, tmp_path):
    slow, other, gate = reset(http, seed=0), reset(http), tmp_path / "gate"
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(step, http, slow, f"wait {gate}")
        wait_until((tmp_path / "gate.waiting").exists)
        second = pool.submit(step, http, slow, "second")
        assert http.get("/health").json() == {"status": "healthy"}
        assert step(http, other, "win").json()["done"]
        assert not first.done() and not second.done()
        gate.touch()
        assert second.result().json()["observation"]["prompt"] == f"seed 0\nwait {gate}\nsecond"


def test_a_batch_keeps_its_order_and_each_item_fails_alone(http):
    items = [{"env": "notebook", "seed": 1}, {"env": "nope"}, 7, {"env": "logic_maze", "seed": 2}]
    results = http.post("/batch/reset", json={"items": items}).json()["items"]
    assert ["error" in result for result in results] == [False, True, True, False]
    notebook, maze = (results[at]["observation"]["episode_id"] for at in (0, 3))
    moves = [(notebook, "a"), (maze, "A"), (notebook, "crash"), ("nope", "a"), (notebook, "b")]
    items = [{"episode_id": episode, "action": {"text": text}} for episode, text in moves]
    results = http.post("/batch/step", json={"items": items}).json()["items"]
    assert [r.get("error", {}).get("status") for r in results] == [None, None, 500, 404, None]
    assert results[4]["observation"]["prompt"] == "seed 1\na\nb"


def test_forks_share_the_past_and_not_the_future(http):
    parent = reset(http, seed=0)
    step(http, parent, "past")
    forks = http.post(f"/episodes/{parent}/fork", json={"count": 2}).json()["items"]
    ids = [parent, *(fork["observation"]["episode_id"] for fork in forks)]
    prompts = [step(http, one, one).json()["observation"]["prompt"] for one in ids]
    assert prompts == [f"seed 0\npast\n{one}" for one in ids] and len(set(ids)) == 3


def test_a_record_restores_what_was_not_deterministic(http):
    episode = reset(http)
    last = step(http, episode, "roll").json()
    record = http.get(f"/episodes/{episode}").json()
    http.delete(f"/episodes/{episode}")
    assert http.post("/episodes", json=record).json() == last


@pytest.mark.parametrize(
    ("alter", "status", "cause"),
    [
        (lambda r: r["steps"][0].update(reward=99), 422, "at step 1, the recorded reward is 99"),
        (lambda r: r["steps"][0].update(text="xyz"), 422, "at step 1"),
        (lambda r: r["steps"][1].pop("inputs"), 422, "lacks the 'roll' input"),
        (lambda r: r["steps"][1]["inputs"][0].update(result=[]), 422, "malformed"),
        (lambda r: r["steps"][1]["inputs"][0].update(result=-1), 422, "at step 2"),
        (lambda r: r["steps"].append(r["steps"][0]), 422, "ends at step 3"),
        (lambda r: r["params"].update(level=2), 422, "parameters"),
        (lambda r: r.update(success=True), 422, "success"),
        (lambda r: r.update(env_version="0"), 409, "version '0'"),
        (lambda r: r.update(format=3), 422, "formats up to 2"),
        (lambda r: r.pop("steps"), 422, "needs 'steps'"),
    ],
)
def test_an_altered_record_is_refused_with_the_cause(http, alter, status, cause):
    episode = reset(http)
    for text in ("abc", "roll", "lose"):
        step(http, episode, text)
    original = http.get(f"/episodes/{episode}")
    record = original.json()
    alter(record)
    assert cause in refusal(http.post("/episodes", json=record), status)["message"]
    assert http.get(f"/episodes/{episode}").json() == original.json()


def test_the_workspace_waits_for_the_end_of_a_forge_episode(http):
    assert refusal(http.get(f"/episodes/{reset(http, 'forge')}/workspace"), 409)
    assert refusal(http.get(f"/episodes/{reset(http)}/workspace"), 404)["code"] == "no_workspace"


def test_a_mix_follows_its_weights_and_the_seed(http):
    items = [{"mix": {"notebook": 3, "logic_maze": 1}, "seed": n, "level": 5} for n in range(200)]
    first, again = (
        [(r["observation"]["env"], r["observation"]["level"]) for r in reply.json()["items"]]
        for reply in (http.post("/batch/reset", json={"items": items}) for _ in range(2))
    )
    assert first == again and set(first) == {("notebook", 3), ("logic_maze", 5)}
    assert 130 <= first.count(("notebook", 3)) <= 170


def test_envs_says_what_each_supports(http):
    envs = {item["name"]: item for item in http.get("/envs").json()["items"]}
    assert sum(name.startswith("rg/") for name in envs) == 105
    assert (envs["forge"]["levels"], envs["forge"]["traps"]) == (5, False)
    assert envs["logic_maze"]["traps"] and "legal_argument" in envs["logic_maze"]["domains"]


def test_metrics_count_by_kind_and_name_no_episode(http):
    episode = reset(http)
    step(http, episode, "roll")
    http.get(f"/episodes/{episode}")
    http.get(f"/episodes/{episode}-unknown")
    text = http.get("/metrics").text
    assert episode not in text
    for expected in (
        'forgerl_events_total{env="notebook",event="step"}',
        'forgerl_cache_total{effect="roll",result="miss"}',
        'forgerl_errors_total{code="unknown_episode",status="404"}',
        'forgerl_request_seconds_count{route="/step"}',
        "forgerl_live_episodes",
    ):
        assert expected in text


def test_the_socket_survives_every_bad_frame_and_shares_its_episode(http, toy_server):
    with socket(toy_server.url) as send:
        assert send({"type": "step", "data": {"text": "a"}})["data"]["reason"] == "no_episode"
        started = send({"type": "reset", "data": {"env": "notebook", "seed": 0}})
        episode = started["data"]["observation"]["episode_id"]
        for frame, code in [
            ("{nope", "INVALID_JSON"),
            (b"\xff", "INVALID_JSON"),
            ("[1]", "VALIDATION_ERROR"),
            ({"type": "dance"}, "UNKNOWN_TYPE"),
            ({"type": "step"}, "VALIDATION_ERROR"),
            ({"type": "step", "data": {"txet": "a"}}, "VALIDATION_ERROR"),
            ({"type": "step", "data": {"text": "crash"}}, "EXECUTION_ERROR"),
            ({"type": "reset", "data": {"sede": 1}}, "VALIDATION_ERROR"),
        ]:
            answer = send(frame)
            assert (answer["type"], answer["data"]["code"]) == ("error", code)
        step(http, episode, "by http")
        result = send({"type": "step", "data": {"text": "win"}})["data"]
        assert result["observation"]["prompt"] == "seed 0\nby http\nwin"
        assert send({"type": "step", "data": {"text": "a"}})["data"]["reason"] == "episode_done"
        assert send({"type": "state"})["data"]["step_count"] == 2
