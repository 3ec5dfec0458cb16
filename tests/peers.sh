#!/bin/sh
# Runs the tests marked `peers` beside Unsloth, and again beside the newest TRL.
# Each is installed into a folder of its own that goes in front of the environment's packages,
# so torch is shared and the environment stays as it is. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-.venv/bin/python}
PEERS=${PEERS:-$PWD/.venv-peers}

overlay() {
    folder=$PEERS/$1
    shift
    if [ ! -d "$folder" ]; then
        rm -rf "$folder.part"
        PIP_CONSTRAINT= "$PYTHON" -m pip install --quiet --no-deps --target "$folder.part" "$@"
        mv "$folder.part" "$folder"
    fi
}

overlay unsloth unsloth==2026.10.9 unsloth_zoo==2026.10.9 triton==3.9.0 cut_cross_entropy \
    einops msgspec nest_asyncio protobuf sentencepiece tyro
# Fetched every time, since the point is to meet each new release.
rm -rf "$PEERS/trl"
overlay trl trl

# verifiers needs other releases of our own dependencies, so it gets a whole environment.
if [ ! -f "$PEERS/verifiers/.installed" ]; then
    "$PYTHON" -m venv --clear "$PEERS/verifiers"
    "$PEERS/verifiers/bin/pip" install --quiet --no-compile "verifiers[openenv]==0.4.0" "fastmcp>=4,<5"
    touch "$PEERS/verifiers/.installed"
fi

FORGERL_PEERS=$PEERS "$PYTHON" -m pytest -m peers tests/training "$@"
