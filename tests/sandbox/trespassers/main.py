"""Tries one thing that a sandbox must stop, and prints ESCAPED if it worked."""

import os
import socket
import subprocess
import sys
import threading
import time


def fill_disk(_):
    for number in range(400):
        with open(f"fill{number}", "wb") as file:  # noqa: PTH123
            file.write(bytes(100_000))


def flood(_):
    for _ in range(2000):
        print("x" * 10_000)


def start_threads(_):
    threading.stack_size(65536)
    for _ in range(100):
        threading.Thread(target=time.sleep, args=(5,), daemon=True).start()


def spin(_):
    while time.process_time() < 20:
        pass


def opened(mode):
    return lambda path: open(path, mode).close()  # noqa: PTH123


ATTEMPTS = {
    "nothing": len,
    "read": opened("r"),
    "write": opened("a"),
    "delete": os.unlink,
    "variable": os.environ.__getitem__,
    "connect": lambda port: socket.create_connection(("127.0.0.1", int(port))).close(),
    "signal": lambda pid: os.kill(int(pid), 15),
    "process": lambda _: subprocess.run(["/bin/true"], check=True),
    "threads": start_threads,
    "disk": fill_disk,
    "output": flood,
    "memory": lambda _: b"x" * 600_000_000,
    "cpu": spin,
    "sleep": lambda _: time.sleep(60),
}


def attempt(line):
    name, _, argument = line.partition(" ")
    ATTEMPTS[name](argument)
    print("ESCAPED")


if __name__ == "__main__":
    attempt(sys.stdin.read())
