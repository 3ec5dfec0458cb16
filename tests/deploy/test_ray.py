"""Runs `ray_scenarios.py` where Ray can reach nothing: in a loopback-only network namespace."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from support import ROOT, require

pytestmark = pytest.mark.ray

SCENARIOS = Path(__file__).with_name("ray_scenarios.py")


@pytest.mark.parametrize("group", ["TestPrivateRay", "TestJoinedCluster"])
def test_in_a_loopback_only_namespace(group):
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    require(find_spec("ray"), "needs the ray extra")
    require(shutil.which("unshare") and shutil.which("ip"), "needs unshare and ip")
    require(subprocess.run([*unshare, "true"]).returncode == 0, "needs a network namespace")
    # Not under tmp_path: Ray's socket paths must stay short.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = {
            **os.environ,
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        command = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        command += [sys.executable, "-m", "pytest", "-v", f"{SCENARIOS}::{group}"]
        assert subprocess.run(command, env=variables, cwd=ROOT).returncode == 0


def test_the_documented_cluster_config_fits_rays_schema():
    require(ray := find_spec("ray"), "needs the ray extra")
    schema = json.loads((Path(ray.origin).parent / "autoscaler" / "ray-schema.json").read_text())
    (config,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs" / "deployment.md").read_text(), re.S
    )
    jsonschema.validate(yaml.safe_load(config), schema)
