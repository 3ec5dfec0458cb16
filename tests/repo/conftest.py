import pytest

from forgerl_envs import sandbox
from forgerl_envs.repo import open_corpus
from repo_support import sample_data_dir
from support import require

collect_ignore = ["sample"]


@pytest.fixture(scope="session")
def corpus(local):
    found = local.run(sandbox.isolation(local.runner))
    require(found.confined, found.problem)
    sample_data_dir()
    return local.run(open_corpus("repo/sample"))
