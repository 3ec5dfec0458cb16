#!/bin/sh
# Installs what the tests marked `peers` need, and runs the trainer's beside Unsloth and the newest TRL.
# Each is installed into a folder of its own that goes in front of the environment's packages,
# so torch is shared and the environment stays as it is. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-.venv/bin/python}
PEERS=${PEERS:-$PWD/.venv-peers}
export UV_PYTHON_DOWNLOADS=never

# Made anew every time, since the point is to meet each new release.
overlay() {
    folder=$PEERS/$1
    shift
    rm -rf "$folder"
    "$PYTHON" -m uv pip install --quiet --python "$PYTHON" --no-deps --target "$folder" "$@"
}

# An overlay of what these requirements resolve to, less what the environment has at that version.
# The environment's torch may be a CPU build, so it stays, and nothing built for CUDA's is added.
resolved() {
    name=$1
    shift
    "$PYTHON" -m uv pip compile "$@" --constraints "$PEERS/torch.txt" --python "$PYTHON" \
        --quiet --no-annotate --no-header --output-file "$PEERS/$name.txt"
    overlay "$name" $(grep -vE '^(torch==|torchvision==|nvidia-|cuda-)' "$PEERS/$name.txt" |
        grep -vE "${WITHOUT:-^$}" | grep -vixFf "$PEERS/installed.txt")
}

# uv keeps the versions that it finds in its output file, so little is downloaded.
beside_ours() {
    cp "$PEERS/installed.txt" "$PEERS/$1.txt"
    echo "$1==$2" | WITHOUT='^(triton|wandb|tensorboard.*)==' resolved "$1" -
}

mkdir -p "$PEERS"
grep '^torch==' constraints.txt >"$PEERS/torch.txt"
"$PYTHON" -m pip list --format freeze | tr _ - >"$PEERS/installed.txt"
rm -f "$PEERS/unsloth.txt"
resolved unsloth pyproject.toml --extra unsloth
overlay trl trl
beside_ours verl 0.9.1
beside_ours mini-swe-agent 2.4.6
# Harbor needs Python 3.12, which Debian 12 lacks. Its task loader alone runs on 3.11.
overlay harbor --python-version 3.12 harbor==0.26.0 toml

# verifiers needs other releases of our own dependencies, so it gets a whole environment.
if [ ! -f "$PEERS/verifiers/.installed" ]; then
    "$PYTHON" -m venv --clear "$PEERS/verifiers"
    "$PEERS/verifiers/bin/pip" install --quiet --no-compile "verifiers[openenv]==0.4.0" "fastmcp>=4,<5"
    touch "$PEERS/verifiers/.installed"
fi

FORGERL_PEERS=$PEERS "$PYTHON" -m pytest -m peers tests/training "$@"
