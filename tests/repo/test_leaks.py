"""What `repo add` keeps from the policy: ignored files, and files that hold a solution."""

import bz2
import gzip
import io
import json
import lzma
import marshal
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from importlib.util import MAGIC_NUMBER
from random import Random

import pytest
from pygments import formatters, highlight, lexers

from forgerl_envs.repo import fetching
from forgerl_envs.repo.copies import find_copies
from repo_support import HALF, SAMPLE, TESTS, add, start
from support import run_forgerl

PRICES = (SAMPLE / "src/depot/prices.py").read_text()
BILL = PRICES[PRICES.index("def split_bill") : PRICES.index("def coins_for")]
PUBLIC = {"halves.py": HALF, "test_it.py": TESTS, "docs/index.md": "Halves."}
PRIVATE = {"credentials.json": "hunter2", "docs/_build/index.html": "old", "docs/key.pem": "key"}
RULES = {".gitignore": "credentials.json\n_build/\n*.so\n_version.py\n", "docs/.gitignore": "*.pem"}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def in_its_repository(folder):
    git(folder, "init")
    return folder


def in_a_larger_repository(folder):
    git(folder.parent, "init")
    (folder / ".gitignore").rename(folder.parent / ".gitignore")
    return folder


def in_a_repository_that_ignores_it(folder):
    git(write(folder.parent, {".gitignore": "*"}), "init")
    return folder


def deep_in_an_ignored_folder(folder):
    git(write(folder.parent, {".gitignore": "vendor", "vendor/a/b": ""}), "init")
    return folder.rename(folder.parent / "vendor/a/work")


def with_an_inner_repository(folder):
    git(folder / "docs", "init")
    (folder / "docs/.gitignore").unlink()
    write(folder / "docs", {".git/info/exclude": "*.pem\n_build"})
    return in_its_repository(folder)


def with_no_repository(folder):
    return folder


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


@pytest.mark.parametrize(
    "source",
    [
        in_its_repository,
        in_a_larger_repository,
        in_a_repository_that_ignores_it,
        deep_in_an_ignored_folder,
        with_an_inner_repository,
        with_no_repository,
        zipped,
    ],
)
def test_ignored_files_are_left_out_and_named(tmp_path, source):
    folder, named = write(tmp_path / "work", PUBLIC | PRIVATE | RULES), []
    assert fetching.fetch(str(source(folder)), named.append).keys() == PUBLIC.keys()
    assert sorted(named) == ["credentials.json", "docs/_build", "docs/key.pem"]


def test_tracked_files_and_what_an_import_needs_stay_but_no_link_to_a_private_file(tmp_path):
    built = {"fast.cpython-312-x86_64-linux-gnu.so": "", "_version.py": ""}
    folder = in_its_repository(write(tmp_path, PUBLIC | PRIVATE | RULES | built | {".env": "a=b"}))
    git(folder, "add", "-f", "docs/key.pem")
    for link, target in {"a": "credentials.json", "b": ".env", "c": "docs/index.md"}.items():
        (folder / link).symlink_to(target)
    assert fetching.fetch(str(folder)).keys() == {*PUBLIC, *built, "docs/key.pem", "c"}


def test_a_program_in_a_repositorys_settings_is_not_run(tmp_path):
    folder = in_its_repository(write(tmp_path / "work", PUBLIC))
    git(folder, "add", "-A")
    git(folder, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert fetching.fetch(str(folder)).keys() == PUBLIC.keys() and not (tmp_path / "ran").exists()


def as_html(source):
    return highlight(source, lexers.PythonLexer(), formatters.HtmlFormatter(linenos="inline"))


def as_zip(source):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("prices.py", source)
    return buffer.getvalue()


def as_tar(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("inner")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


COPIES = {
    "docs/_modules/prices.html": as_html(BILL),
    "docs/stale.html": as_html(BILL.replace("share + 1", "share + step")),
    "docs/short.md": "```\ndef percent_off(cents, percent):\n"
    "    return max(cents * (100 - percent) // 100, 0)\n```",
    "docs/body.rst": BILL.partition('first."""')[2],
    "tour.ipynb": json.dumps({"cells": [{"source": BILL.splitlines(keepends=True)}]}, indent=1),
    "change.patch": "".join(f"+{line}" for line in BILL.splitlines(keepends=True)),
    "src/depot/prices.py.old": PRICES,
    "examples/bill.py": BILL,
    "backup/prices.py": PRICES,
    "notes.txt": BILL.encode("utf-16"),
    "release.zip": as_zip(PRICES),
    "prices.gz": gzip.compress(PRICES.encode(), mtime=0),
    "prices.bz2": bz2.compress(PRICES.encode()),
    "prices.xz": lzma.compress(PRICES.encode()),
    "nested.tar.gz": gzip.compress(as_tar(as_zip(lzma.compress(PRICES.encode())))),
    "app.pyz": b"#!/usr/bin/env python\n" + as_zip(PRICES),
    "docs/search.db": b"\0x\x9c\0" + zlib.compress(PRICES.encode()) + b"\0",
}
INNOCENT = {
    "README.md": "Call `split_bill(cents, people)`. It returns shares, the larger ones first.",
    "src/depot/prices.pyi": "def split_bill(cents: int, people: int) -> list[int]: ...\n",
    "docs/api.html": as_html(BILL.partition("    share, extra")[0]),
    "docs/notes.tar.xz": lzma.compress(as_tar(as_zip("nothing"))),
    "docs/noise.bin": Random(0).randbytes(200_000),
}


def test_a_copy_is_found_in_any_form_and_a_mention_is_none():
    more = {p: t if isinstance(t, bytes) else t.encode() for p, t in (COPIES | INNOCENT).items()}
    found = find_copies(fetching.fetch(str(SAMPLE)) | more)
    assert found.keys() == COPIES.keys()
    assert found["tour.ipynb"] == "src/depot/prices.py:split_bill"


def test_a_file_that_cannot_be_read_through_stays_only_if_the_code_names_it():
    pdf = b"%PDF-1.4\n1 0 obj\n<< /Filter /FlateDecode >>\nstream\n" + zlib.compress(
        b"[(d)1(ef)] TJ"
    )
    bytecode = MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(PRICES, "prices.py", "exec"))
    deep = b"nothing"
    for _ in range(9):
        deep = gzip.compress(deep)
    hiding = {
        "docs/manual.pdf": pdf,
        "tests/unused.pdf": pdf,
        "docs/all.zip": as_zip(pdf),
        "docs/cut.zip": as_zip(PRICES)[:-30],
        "old.7z": b"7z\xbc\xaf\x27\x1c\0\x04",
        "prices.bin": bytecode,
        "deep.gz": deep,
    }
    test = b'"""See docs/manual.pdf"""\ndef test_it(): open("tests/an invoice.pdf")'
    needed = {"tests/an invoice.pdf": pdf, "tests/test_invoice.py": test}
    found = find_copies(fetching.fetch(str(SAMPLE)) | hiding | needed)
    assert found.keys() == hiding.keys() and found["docs/all.zip"] == "cannot be checked: PDF"


def test_no_copy_is_stored_and_a_function_that_a_test_repeats_gives_no_task(
    local, corpus, tmp_path
):
    twice = 'def twice(n):\n    """The number added to itself."""\n    return n + n\n'
    files = {
        "halves.py": HALF + twice,
        "test_it.py": f"{TESTS}import halves\n{twice}def test_2(): assert halves.twice(3) == 6\n",
        "PKG-INFO": f"Name: halves\nVersion: 2.0\n\n{HALF}",
    }
    added = add(local, tmp_path, files)
    assert list(added.left_out.functions.values()) == ["have a copy elsewhere in the repository"]
    folder = start(local, tmp_path).state.workspace.corpus.folder
    (metadata,) = folder.glob("metadata/halves-2.0.dist-info/METADATA")
    assert "return" not in metadata.read_text() and not (folder / "tree/PKG-INFO").exists()


@pytest.mark.slow
def test_the_policy_finds_neither_the_credentials_nor_the_solution(local, corpus, tmp_path):
    files = PUBLIC | PRIVATE | RULES | {"site/halves.html": as_html(HALF)}
    folder = in_its_repository(write(tmp_path / "work", files))
    done = run_forgerl("repo", "add", folder, "--name", "it", "--data-dir", tmp_path)
    assert "credentials.json" in done.stdout and "site/halves.html" in done.stdout
    posed = start(local, tmp_path, task_kind="implement")
    assert local.step(posed, "list_files()").feedback.split() == sorted(PUBLIC)
