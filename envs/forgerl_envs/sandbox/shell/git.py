"""Makes a tree's project a Git repository with one commit.

A record holds changes to its index and its references, so their bytes must be the same on every
machine. That is why no installed Git writes them.
"""

import hashlib
import io

from dulwich.index import IndexEntry, commit_tree, write_index_dict
from dulwich.object_format import SHA1
from dulwich.object_store import MemoryObjectStore
from dulwich.objects import Blob, Commit
from dulwich.pack import write_pack_index_v2, write_pack_objects

from forgerl_envs.sandbox.shell.files import FOLDER, PROJECT, Tree, project_tree
from forgerl_envs.sandbox.shell.folder import WRITTEN_AT

_MODES = {"file": 0o100644, "program": 0o100755, "link": 0o120000}
# The index can know a file's size and time, but not its inode, which differs between folders.
_CONFIG = b"""\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tcheckStat = minimal
\ttrustctime = false
[gc]
\tauto = 0
[user]
\tname = user
\temail = user@localhost
"""


def with_git(tree: Tree) -> Tree:
    store, index = MemoryObjectStore(), {}
    for path, entry in tree.items():
        if path.startswith(f"{PROJECT}/") and entry != FOLDER:
            store.add_object(blob := Blob.from_string(entry.content))
            mode, size = _MODES[entry.kind], len(entry.content)
            name = path.removeprefix(f"{PROJECT}/").encode()
            index[name] = IndexEntry(WRITTEN_AT, WRITTEN_AT, 0, 0, mode, 0, 0, size, blob.id)
    commit = Commit()
    commit.tree = commit_tree(store, ((name, each.sha, each.mode) for name, each in index.items()))
    commit.author = commit.committer = b"user <user@localhost>"
    commit.author_time = commit.commit_time = WRITTEN_AT
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = b"Initial commit\n"
    store.add_object(commit)
    pack, offsets, staged = io.BytesIO(), io.BytesIO(), io.BytesIO()
    objects = [store[name] for name in sorted(store)]
    places, checksum = write_pack_objects(pack, objects, SHA1, compression_level=1)
    write_pack_index_v2(offsets, sorted((name, *place) for name, place in places.items()), checksum)
    write_index_dict(staged, index, version=2)
    files = {
        "HEAD": b"ref: refs/heads/main\n",
        "config": _CONFIG,
        "index": staged.getvalue() + hashlib.sha1(staged.getvalue()).digest(),
        "objects/pack/pack-initial.idx": offsets.getvalue(),
        "objects/pack/pack-initial.pack": pack.getvalue(),
        "refs/heads/main": commit.id + b"\n",
    }
    return {**tree, **project_tree({f".git/{path}": content for path, content in files.items()})}
