import pytest

from forgerl_envs.forge import AGENTS


@pytest.fixture
def flawless():
    return {role.value: 0.0 for role in AGENTS}


@pytest.fixture
def meet(local, flawless):
    """The first episode that shows just these faults after these moves, at these fault rates."""

    def find(rates, moves, *faults, level=1, **params):
        for seed in range(80):
            profile = flawless | rates
            start = local.reset("forge", seed=seed, level=level, reliability=profile, **params)
            episode = local.step(start, *moves.split())
            planted = {entry.fault for entry in episode.state.planted} - {"smell"}
            if planted == set(faults):
                return episode
        pytest.fail(f"No seed plants {faults}.")

    return find
