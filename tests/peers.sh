#!/bin/sh
# Runs the tests marked `peers` beside Unsloth, and again beside the newest TRL.
# Each is installed into a folder of its own that goes in front of the environment's packages,
# so torch is shared and the environment stays as it is. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-.venv/bin/python}
PEERS=${PEERS:-$PWD/.venv-peers}

# Made anew every time, since the point is to meet each new release.
overlay() {
    folder=$PEERS/$1
    shift
    rm -rf "$folder"
    PIP_CONSTRAINT= "$PYTHON" -m pip install --quiet --no-deps --no-compile --target "$folder" "$@"
}

# What `pip install ".[unsloth]"` picks today, less what the environment has at the same version.
# The environment's torch may be a CPU build, so it stays, and nothing built for CUDA's is added.
mkdir -p "$PEERS"
grep '^torch==' constraints.txt >"$PEERS/torch.txt"
"$PYTHON" -m pip list --format freeze | tr _ - >"$PEERS/installed.txt"
"$PYTHON" -m uv pip compile pyproject.toml --extra unsloth --constraints "$PEERS/torch.txt" \
    --python "$PYTHON" --quiet --no-annotate --no-header >"$PEERS/unsloth.txt"
overlay unsloth $(grep -vE '^(torch==|torchvision==|nvidia-|cuda-)' "$PEERS/unsloth.txt" |
    grep -vixFf "$PEERS/installed.txt")
overlay trl trl

# verifiers needs other releases of our own dependencies, so it gets a whole environment.
if [ ! -f "$PEERS/verifiers/.installed" ]; then
    "$PYTHON" -m venv --clear "$PEERS/verifiers"
    "$PEERS/verifiers/bin/pip" install --quiet --no-compile "verifiers[openenv]==0.4.0" "fastmcp>=4,<5"
    touch "$PEERS/verifiers/.installed"
fi

FORGERL_PEERS=$PEERS "$PYTHON" -m pytest -m peers tests/training "$@"
