"""With `--json`, standard output holds the JSON and nothing else."""

import json
from pathlib import Path

import pytest

from forgerl_cli.main import main
from support import FLAWED, ROOT, run_forgerl

NOISY = """
import atexit, ctypes, os, subprocess, sys
print("from print")
print("from the first stream", file=sys.__stdout__)
os.write(1, b"from the descriptor\\n")
ctypes.CDLL(None).puts(b"from C")
subprocess.run(["echo", "from a child"])
atexit.register(print, "from an exit handler")
"""


def test_whatever_a_library_prints_goes_to_standard_error(server_url, tmp_path):
    (tmp_path / "noisy.py").write_text(Path(FLAWED).read_text() + NOISY)
    flags = [f"--plugin={tmp_path / 'noisy.py'}", f"--url={server_url}", "--env=logic_maze"]
    done = run_forgerl("eval", "--json", "--episodes=1", *flags, env={"PYTHONUNBUFFERED": ""})
    assert json.loads(done.stdout)["episodes"] == 1
    assert done.stderr.count("from ") == 6


def test_no_command_has_a_json_flag_of_its_own():
    """Only `terminal.Json` keeps standard output clean."""
    having = [file.name for file in (ROOT / "cli").rglob("*.py") if '"--json"' in file.read_text()]
    assert having == ["terminal.py"]


@pytest.mark.parametrize("flag", ["--level=two", "--samples=none"])
def test_standard_output_is_given_back_after_an_error(flag, capfd):
    with pytest.raises(SystemExit):
        main(["eval", "--json", flag])
    print("afterwards")
    assert capfd.readouterr().out == "afterwards\n"
