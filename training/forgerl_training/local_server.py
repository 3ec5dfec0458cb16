"""A server as a child process on loopback, for when no URL is given."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from forgerl import Client, ServerFailure
from forgerl.wire import ALL_FIELDS
from forgerl_envs.core.temporary import TemporaryFolder

# These say where another server is, or how to reach it; they are not meant for this one.
_NOT_INHERITED = ("FORGERL_TOKEN", "FORGERL_RAY", "FORGERL_RAY_ADDRESS", "FORGERL_REPLICAS")


class LocalServer:
    """Starts on entering and stops on leaving. It also stops if this process is killed."""

    def __init__(
        self,
        data_dir: Path | str | None = None,
        plugins: Sequence[str] = (),
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        port: int = 0,
    ) -> None:
        self._data_dir = data_dir
        self._args = [*(f"--plugin={plugin}" for plugin in plugins), f"--port={port}", *args]
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        self._env = {**inherited, **(env or {})}
        self._cleanup = ExitStack()
        self.url = ""
        self.pid = 0

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            scratch = cleanup.enter_context(TemporaryFolder("forgerl-"))
            self._log = scratch / "server.log"
            command = [sys.executable, "-m", "forgerl_cli", "serve", "--stop-with-stdin"]
            command += ["--host=127.0.0.1", f"--url-file={scratch / 'url'}"]
            command += [f"--data-dir={self._data_dir or scratch}", *self._args]
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=cleanup.enter_context(self._log.open("ab")),
                stderr=subprocess.STDOUT,
                env=self._env,
                start_new_session=True,  # Ctrl-C is for us: we may still need it for a checkpoint.
            )
            cleanup.callback(_stop, process)
            self.pid, self.url = process.pid, self._await_url(process, scratch / "url")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def _await_url(self, process: "subprocess.Popen[bytes]", file: Path) -> str:
        while not (file.is_file() and file.read_text().endswith("\n")):
            try:
                process.wait(0.02)
            except subprocess.TimeoutExpired:
                continue
            cause = (self.log().strip().splitlines() or ["it printed nothing"])[-1]
            message = f"The local server did not start: {cause.removeprefix('Error: ')}"
            raise ServerFailure("cannot_start", message, 500)
        return file.read_text().strip()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def connect(url: str | None, token: str | None = None, **local: Any) -> Iterator[Client]:
    """A client of the server at `url`, or else of a `LocalServer(**local)`."""
    with ExitStack() as stack:
        url = url or stack.enter_context(LocalServer(**local)).url
        yield stack.enter_context(Client(url, token=token, fields=ALL_FIELDS))
