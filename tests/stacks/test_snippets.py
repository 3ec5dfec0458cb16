import re

import pytest

from support import ROOT

SNIPPETS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.S)


@pytest.mark.parametrize(
    "snippet", SNIPPETS, ids=["openenv", "sessions", "mcp", "gymnasium", "verl"]
)
def test_a_snippet_runs_to_its_last_line(snippet, server_url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    exec(snippet.replace("http://127.0.0.1:8000", server_url), {})
    assert capsys.readouterr().out.strip() not in ("", "None")
