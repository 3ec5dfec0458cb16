"""Runs a script beside one of the packages that tests/peers.sh installs."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support import require

# Each would otherwise read the user's own settings, or call its makers.
QUIET = {
    "HARBOR_TELEMETRY": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "MSWEA_SILENT_STARTUP": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def run_beside(peer, script, folder, *arguments, given=None, **variables):
    """What the script prints. `given` is its standard input, as JSON."""
    packages = Path(os.environ.get("FORGERL_PEERS", "")) / peer
    require(os.environ.get("FORGERL_PEERS") and packages.exists(), "Run `make test-peers`.")
    own = {"PYTHONPATH": str(packages), "MSWEA_GLOBAL_CONFIG_DIR": str(folder)}
    done = subprocess.run(
        [sys.executable, script, *arguments],
        input=json.dumps(given),
        env=os.environ | QUIET | own | variables,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return done.stdout
