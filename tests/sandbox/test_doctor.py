import json
import os
import platform
import shutil
import subprocess

import pytest

from support import FORGERL, require

pytestmark = pytest.mark.usefixtures("confined")


def doctor(tmp_path, path, *flags):
    # A stand-in that fails to load: the real torch takes seconds, and may be absent.
    (tmp_path / "torch-9.9.dist-info").mkdir()
    (tmp_path / "torch-9.9.dist-info/METADATA").write_text("Name: torch\nVersion: 9.9")
    (tmp_path / "torch.py").write_text("raise OSError('libcuda is missing')")
    variables = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path), "COLUMNS": "300"}
    done = subprocess.run(
        [*FORGERL, "doctor", *flags], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_doctor_reports_what_really_runs(tmp_path):
    require(shutil.which("node"), "node is not installed")
    found = json.loads(doctor(tmp_path, os.environ["PATH"], "--json"))
    assert platform.python_version() in found["sandbox"]["detail"]
    assert found["isolation"]["works"] and "Landlock" in found["isolation"]["detail"]
    assert found["node"]["detail"] == subprocess.check_output(["node", "-v"], text=True).strip()
    assert not found["cuda"]["works"] and "libcuda is missing" in found["cuda"]["detail"]


def test_doctor_says_how_to_get_what_is_missing(tmp_path):
    rows = {row.split()[0]: row for row in doctor(tmp_path, str(tmp_path)).splitlines()}
    assert rows["node"].split()[1] == "no" and "apt-get install nodejs" in rows["node"]
    assert rows["rustc"].split()[1] == "no" and "apt-get install rustc" in rows["rustc"]
