from forgerl import Client
from forgerl_training.local_server import LocalServer
from support import TOYS
from wire import reset, step


def counted(http, name):
    return http.get("/curriculum").json()[name]["notebook"]["episodes"]


def test_a_curriculum_picks_the_level_and_the_record_keeps_it(http):
    for _ in range(4):
        step(http, reset(http, curriculum="climb"), "win")
    record = http.get(f"/episodes/{reset(http, curriculum='climb')}").json()
    assert record["params"]["level"] == 2 and "curriculum" not in record["params"]
    assert http.get("/curriculum").json()["climb"]["notebook"]["levels"] == [
        {
            "level": 1,
            "episodes": 4,
            "successes": 4,
            "success_rate": 1,
            "promotions": 1,
            "demotions": 0,
        }
    ]


def test_episodes_of_one_problem_do_not_fill_the_window(http):
    for seed in (1, 1, 2, 2, 3, 3):
        step(http, reset(http, curriculum="few", seed=seed), "win")
    assert http.get("/curriculum").json()["few"]["notebook"]["level"] == 1
    step(http, reset(http, curriculum="few", seed=4), "win")
    assert http.get("/curriculum").json()["few"]["notebook"]["level"] == 2


def test_an_episode_counts_once_however_often_it_is_retried_or_restored(http):
    episode = reset(http, curriculum="once")
    unfinished = http.get(f"/episodes/{episode}").json()
    for _ in range(2):
        step(http, episode, "win", step_count=0)
    http.post("/episodes", json=http.get(f"/episodes/{episode}").json())
    http.post("/episodes", json={**unfinished, "episode_id": "a copy"})
    assert step(http, "a copy", "lose").json()["done"]
    assert counted(http, "once") == 1


def test_only_train_episodes_and_forks_of_the_reset_count(http):
    parent = reset(http, curriculum="forks")
    early = http.post(f"/episodes/{parent}/fork", json={"count": 2}).json()["items"]
    step(http, parent, "a")
    late = http.post(f"/episodes/{parent}/fork", json={"count": 3}).json()["items"]
    ids = [fork["observation"]["episode_id"] for fork in early + late]
    for episode in [parent, *ids, reset(http, curriculum="forks", split="test")]:
        assert step(http, episode, "lose").json()["done"]
    assert counted(http, "forks") == 3


def test_an_adaptive_opponent_follows_results_and_is_settled_in_the_record(toy_server, local):
    strengths = []
    with Client(toy_server.url) as client:
        for seed in range(5):
            params = {"seed": seed, "opponent_sophistication": "adaptive"}
            episode = client.reset("debate_ring", **params)
            settled = episode.record().params
            strengths.append(settled.get("opponent_sophistication"))
            for played in local.play(**settled).steps:
                episode.step(played.text)
            assert client.restore(episode.record()).observation.success
    assert strengths[0] == strengths[3] < strengths[4]


def test_play_goes_on_where_the_data_folder_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with LocalServer(tmp_path / "file" / "data", [TOYS]) as server, Client(server.url) as client:
        assert client.reset("notebook", curriculum="c").step("win").done
        track = client.curriculum()["c"]["notebook"]
        assert (track["episodes"], track["durable"]) == (1, False)
        assert "in memory" in server.log()
