"""Lets the same Markdown work in the repository and on the site.

The README becomes the front page, and a source file that a page links to gets a page of its own.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
_OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)\)")
_PICTURES = (".png", ".svg")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    readme = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    pages = (page.content_string for page in files.documentation_pages())
    for path in {path for text in pages for path in _OUTSIDE.findall(text)}:
        source = ROOT / path
        if path.endswith(_PICTURES):
            files.append(File.generated(config, _copy_of(path), abs_src_path=str(source)))
        elif source.is_dir():
            listing = "".join(f"\n- `{entry.name}`" for entry in sorted(source.iterdir()))
            files.append(File.generated(config, _copy_of(path), content=f"# {path}\n{listing}\n"))
        else:
            code = source.read_text(encoding="utf-8")
            text = f"# {path}\n\n``````{source.suffix[1:]}\n{code}\n``````\n"
            files.append(File.generated(config, _copy_of(path), content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith("source/"):
        return markdown
    return _OUTSIDE.sub(lambda link: f"]({_copy_of(link[1])})", markdown)


def _copy_of(path: str) -> str:
    return f"source/{path}" if path.endswith(_PICTURES) else f"source/{path.rstrip('/')}.md"
