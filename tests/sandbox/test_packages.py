"""Confined code reads only the installed distributions that it is given."""

from importlib.util import find_spec

import pytest

from forgerl_envs import sandbox
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.sandbox import RunPython

pytestmark = pytest.mark.usefixtures("confined")


def test_pytest_reads_no_installed_package_but_those_it_is_given(local):
    tests = f"""
import pytest

def test_reads(): assert open({find_spec("idna").origin!r}).read()
def test_imports(): import idna
def test_others_look_absent():
    with pytest.raises(ModuleNotFoundError): import httpx
    with pytest.raises(PermissionError): open({find_spec("httpx").origin!r})
"""
    files, effects = {"tests/test_it.py": tests}, Effects(local.runner)
    closed = local.run(sandbox.run_pytest(effects, files))
    assert closed.passed == ("tests.test_it::test_others_look_absent",)
    assert len(local.run(sandbox.run_pytest(effects, files, packages=["idna"])).passed) == 3


def test_python_imports_a_compiled_package_only_when_given_it(local):
    files = {"m.py": "import numpy\ndef f(x): return float(numpy.linalg.det(numpy.eye(2) * x))"}
    given = local.run(local.runner.run(RunPython(files, "m:f", 3, packages=("numpy",))))
    assert given.value == pytest.approx(9)
    assert "ModuleNotFoundError" in local.run(local.runner.run(RunPython(files, "m:f", 3))).error


def test_a_package_that_is_not_installed_is_refused(local):
    with pytest.raises(RequestError, match="pip install no-such-thing"):
        local.run(sandbox.require_packages(local.runner, ["no-such-thing"]))
