"""Starting a server, and reading what its whole process tree has used."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    seconds_to_healthy: float

    def cpu_seconds(self) -> float:
        """Its own, its living descendants', and that of every child that they have reaped."""
        total = 0.0
        for process in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def own_cpu_seconds(self) -> float:
        """Of all its threads, to the nanosecond."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def resident_bytes(self) -> int:
        return int(self.process.memory_info().rss)


@contextmanager
def serving(kind: str, *flags: str) -> Iterator[Server]:
    """`ours`, or one of the servers in `peers`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as data_dir:
        if kind == "ours":
            command = ["forgerl_cli", "serve", f"--data-dir={data_dir}", "--log-seconds=3600"]
        else:
            command = [
                "uvicorn",
                "--factory",
                f"{__package__}.peers:{kind}",
                "--log-level=critical",
            ]
        command = [sys.executable, "-m", *command, "--host=127.0.0.1", f"--port={port}", *flags]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                while not _healthy(url):
                    if process.poll() is not None:
                        raise RuntimeError(f"The {kind} server did not start.")
                    time.sleep(0.01)
                yield Server(url, psutil.Process(process.pid), time.perf_counter() - started)
            finally:
                process.terminate()


def _healthy(url: str) -> bool:
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"{url}/health"):
        return True
    return False
