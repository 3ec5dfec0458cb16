from forgerl import batched
from forgerl_training.grpo.groups import Assignment, play, was_cut_short
from forgerl_training.hooks import Hook
from forgerl_training.run import train

FORGE = Assignment({"env": "forge", "seed": 1, "view": "compact", "curriculum": "stuck"})


def test_an_episode_stuck_on_invalid_replies_is_cut_short_and_earns_no_more_for_it(doors):
    def stuck(max_invalid):
        replies = iter(["intake", "hm", "hm", "architect", *["hm"] * 40])
        played = play(doors, batched(lambda _: [next(replies)]), [FORGE], 1, max_invalid)
        return played.groups[0].rollouts[0]

    cut, whole = stuck(3), stuck(0)
    assert [(len(r.turns), was_cut_short(r)) for r in (cut, whole)] == [(7, True), (40, False)]
    assert round(cut.total_reward, 6) == round(whole.total_reward, 6) < -30
    assert sum(turn.rewards.get("invalid_action", 0) for turn in cut.turns) == -38
    assert doors.curriculum()["stuck"]["forge"]["episodes"] == 2


def test_flat_groups_are_replaced_by_fresh_problems(configure):
    class Keep(Hook):
        def samples(self, session, step, groups):
            self.trained = [group.assignment.source for group in groups]
            return []

        def observe(self, session, step, outcomes):
            self.seeds = [outcome.assignment.params["seed"] for outcome in outcomes]

    mix = [{"env": "doors", "params": {"flat": True}}, {"env": "doors"}]
    config = configure(environments=mix, mix="progress", groups=6, steps=1, replace_flat_groups=20)
    (row,) = train(config, [hook := Keep()]).rows()
    assert hook.trained == [1] * 6
    assert len(set(hook.seeds)) == 6 + row["replaced_groups"] > 6
    assert (row["samples"], row["dropped_groups"]) == (6 * 8 * 2, 0)
