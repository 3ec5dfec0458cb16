import pytest

from forgerl_envs import sandbox
from support import require


@pytest.fixture(scope="session")
def confined(local):
    found = local.run(sandbox.isolation(local.runner))
    require(found.confined, found.problem)
