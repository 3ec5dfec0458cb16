import pytest
import torch

from forgerl_training.errors import TrainingError
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Hook
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder


def test_a_group_that_meets_an_outage_is_dropped_and_earns_nothing(configure):
    class TwoSeeds(Hook):
        def plan(self, session, step, planned):
            params = {"env": "doors", "odd_seeds_fail": True, "flat": True}
            return [Assignment({**params, "seed": seed}) for seed in (1, 2)]

    (row,) = train(configure(steps=1), [TwoSeeds()]).rows()
    assert (row["dropped_groups"], row["episodes"], row["reward"]) == (1, 8, 2)


def test_a_lasting_outage_stops_with_a_checkpoint_that_resumes_unharmed(
    configure, weights, tmp_path
):
    jam = tmp_path / "jam"

    class Jam(Hook):
        def after_update(self, session, step, row):
            if step == 2:
                jam.touch()

    config = configure(steps=4, params={"fails_while": str(jam)})
    with pytest.raises(TrainingError, match=r"The door is jammed\..*--resume"):
        train(config, [Jam()])
    assert RunFolder(tmp_path / "run").last_checkpoint().name == "checkpoint-2"
    jam.unlink()
    resumed, undisturbed = train(config, resume=True), train(configure("other", steps=4))
    torch.testing.assert_close(weights(resumed), weights(undisturbed), atol=1e-4, rtol=0)


def test_groups_that_stay_without_variance_stop_the_run_with_advice(configure, tmp_path):
    with pytest.raises(TrainingError, match=r"same reward, 3 times in a row.*`warmup`"):
        train(configure(steps=9, patience=3, params={"flat": True}))
    assert len(RunFolder(tmp_path / "run").rows()) == 3


@pytest.mark.parametrize(("factor", "symptom"), [(float("nan"), "not finite"), (0.0, "zero")])
def test_broken_gradients_stop_the_run_and_leave_the_weights_whole(configure, factor, symptom):
    class Spoil(Hook):
        def start(self, session, step):
            self.weights = [w for w in session.actor.model.parameters() if w.requires_grad]
            self.before = [weight.detach().clone() for weight in self.weights]
            for weight in self.weights:
                weight.register_hook(lambda gradient: gradient * factor)

    hook = Spoil()
    with pytest.raises(TrainingError, match=f"gradient was {symptom}, 2 times in a row"):
        train(configure(steps=9, patience=2), [hook])
    assert all(map(torch.equal, hook.weights, hook.before))
