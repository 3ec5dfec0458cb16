"""In the child: import a job's Python files from memory, call its entry, write the result."""

import json
import linecache
import marshal
import os
import sys
import traceback
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .protocol import MAX_ERROR_CHARS

JOB, RESULT = 0, 3
_OWN_FRAMES = (__file__, "<frozen importlib")


class MemoryImporter:
    """Finds and loads modules. `compiled` holds the code of files that were seen before."""

    def __init__(self, files: dict[str, str], compiled: dict[str, bytes]) -> None:
        self._files, self._compiled = files, compiled
        self.fresh: dict[str, bytes] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        origin = f"{stem}.py"
        package = origin not in self._files
        if package:
            origin = f"{stem}/__init__.py"
            if not any(file.startswith(f"{stem}/") for file in self._files):
                return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=origin, is_package=package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__file__ = str(module.__spec__ and module.__spec__.origin)
        source = self._files.get(path, "")
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        if path in self._compiled:
            code = marshal.loads(self._compiled[path])
        elif source:
            code = compile(source, path, "exec", dont_inherit=True)
            self.fresh[path] = marshal.dumps(code)
        else:
            return
        exec(code, module.__dict__)


def run_job() -> None:
    """The result is a line of JSON. Newly compiled code follows, if both fit in `room`."""
    job = os.read(JOB, os.fstat(JOB).st_size)
    files, compiled, entry, payload, room = marshal.loads(job)
    importer = MemoryImporter(files, compiled)
    sys.meta_path.insert(0, importer)
    result = call(entry, payload) + b"\n"
    with suppress(Exception):  # The job may have closed or replaced them.
        sys.stdout.flush()
        sys.stderr.flush()
    if room and importer.fresh and len(both := result + marshal.dumps(importer.fresh)) <= room:
        result = both
    while result:
        result = result[os.write(RESULT, result) :]


def call(entry: str, payload: str) -> bytes:
    module, _, function = entry.partition(":")
    encode = json.dumps
    try:
        __import__(module)
        value = getattr(sys.modules[module], function)(json.loads(payload))
        return encode(["ok", value], allow_nan=False).encode()
    except MemoryError:
        return b'["memory", ""]'
    except BaseException as error:
        return encode(["error", describe(error)]).encode()


def describe(error: BaseException) -> str:
    """A traceback that shows the job's frames, and none of ours."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [f for f in summary.stack if not f.filename.startswith(_OWN_FRAMES)]
    return "".join(summary.format())[-MAX_ERROR_CHARS:].rstrip()
