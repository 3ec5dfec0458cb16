#!/bin/sh
# -I and -S keep the submitted files off the grader's own import path.
exec /opt/venv/bin/python -I -S -c 'import sys; sys.path.append("/tests")
from forgerl_envs.repo.harbor.verifier import main; main()'
