"""`forgerl train` as a script, which `accelerate launch` can also run."""

import sys

from forgerl_cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
