"""The same as `forgerl demo`."""

import sys

from forgerl_cli.main import main

if __name__ == "__main__":
    main(["demo", *sys.argv[1:]])
