"""Commands overwrite only what they wrote, and a full disk gets one line."""

import json
import shutil
import subprocess

import pytest

from forgerl_cli.full_disk import failed_write
from forgerl_cli.main import main
from support import FORGERL

MINE = '{"question": "1 + 1?", "answer": 2}\n'


@pytest.fixture
def forgerl(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "metrics.jsonl").write_text('{"step": 1, "reward": 0.5}\n')

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def evaluate(forgerl, server_url):
    flags = ["--env=logic_maze", "--episodes=1", f"--url={server_url}"]
    return lambda records: forgerl("eval", *flags, f"--records={records}")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("mine.jsonl", ["export", "played.jsonl", "--output=mine.jsonl"]),
        ("mine.jsonl", ["eval", "--episodes=1", "--records=mine.jsonl"]),
        ("index.html", ["report", "run", "--output=index.html"]),
        ("report.html", ["report", "run", "--output=."]),
        ("arena.py", ["init", "."]),
        ("README.md", ["space", "export", "."]),
    ],
)
def test_a_file_of_the_users_is_not_written_to(forgerl, evaluate, tmp_path, name, arguments):
    assert evaluate("played.jsonl")[0] == 0
    (tmp_path / name).write_text(MINE)
    status, said = forgerl(*arguments)
    assert status and said.startswith("Error:") and name in said
    assert (tmp_path / name).read_text() == MINE


def test_records_are_added_to_records_also_after_a_line_with_no_end(evaluate, tmp_path):
    records = tmp_path / "played.jsonl"
    assert evaluate(records)[0] == 0
    records.write_text(first := records.read_text().rstrip())
    assert evaluate(records)[0] == 0
    lines = records.read_text().splitlines()
    assert lines[0] == first and json.loads(lines[1])["params"]["env"] == "logic_maze"


def test_a_report_replaces_an_earlier_one_and_holds_no_address(forgerl, tmp_path):
    assert forgerl("report", "run")[0] == 0
    config = {"steps": 4321, "vllm": {"url": "http://me:sesame@127.0.0.1:1"}}
    (tmp_path / "run" / "config.json").write_text(json.dumps(config))
    assert forgerl("report", "run")[0] == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "steps&#34;: 4321" in page and "sesame" not in page


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Runs the command with a file system of its own at `disk`, and lists what is left there."""
    (tmp_path / "disk").mkdir()

    def run(kilobytes, *arguments):
        script = f'mount -t tmpfs -o size={kilobytes}k none disk && "$@"; s=$?; ls -A disk; exit $s'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        return subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("unshare") or run(4, "true").returncode:
        pytest.skip("This needs a mount namespace.")
    return run


def test_init_on_a_full_disk_says_so_and_writes_no_file(on_a_small_disk):
    done = on_a_small_disk(4, *FORGERL, "init", "disk")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: The disk is full") and done.stderr.count("\n") == 1


@pytest.mark.slow
def test_train_and_merge_on_a_full_disk_end_in_one_line(on_a_small_disk, server_url, tmp_path):
    pytest.importorskip("trl")
    from training.conftest import make_tiny

    settings = {"model": make_tiny(tmp_path / "tiny"), "device": "cpu", "url": server_url}
    settings |= {"environments": [{"env": "logic_maze"}], "groups": 1, "group_size": 2, "steps": 1}
    (tmp_path / "config.yaml").write_text(json.dumps({"training": settings}))
    train = [*FORGERL, "train", "config.yaml"]
    subprocess.run([*train, "--output=run"], cwd=tmp_path, check=True)
    weights = (tmp_path / "run/adapter/adapter_model.safetensors").stat().st_size // 1024
    for kilobytes, command, cause in [
        (weights // 2, [*train, "--output=disk"], "The disk is full"),
        (weights * 2, [*train, "--output=disk"], "torch could not write"),  # The optimizer's state.
        (64, [*FORGERL, "merge", "run", "--output=disk/model"], "The disk is full"),
    ]:
        done = on_a_small_disk(kilobytes, *command)
        assert done.returncode == 1 and "Traceback" not in done.stderr
        assert done.stderr.splitlines()[-1].startswith(f"Error: {cause}")


def test_another_failure_is_not_blamed_on_the_disk():
    assert failed_write(RuntimeError("size mismatch")) is None
    assert failed_write(PermissionError(13, "Permission denied")) is None
