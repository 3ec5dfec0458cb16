import pytest

from forgerl_cli.main import main


@pytest.fixture
def forgerl(capsys, tmp_path, monkeypatch):
    """Runs the command in this process and a folder of its own: its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, *capsys.readouterr()

    return run
