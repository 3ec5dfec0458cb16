"""Asks an installed program about itself, outside the sandbox."""

import errno
import signal
import subprocess

from forgerl_envs.core.errors import Outage

_SECONDS = 120
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)
_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
# A wrapper script reports its child's signal as 128 plus the number.
_KILLED = {code for number in _FROM_OUTSIDE for code in (-number, 128 + number)}


def interrupted(program: str, cause: str) -> Outage:
    message = f"The check of {program} did not finish ({cause}). Try again."
    return Outage("sandbox_failed", message, retry_after=1)


def probe(
    program: str, *arguments: str, cwd: str | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises `OSError` if the program cannot be started, and `Outage` if the machine stops it."""
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            cwd=cwd,
        )
    except subprocess.TimeoutExpired:
        raise interrupted(program, f"no answer in {_SECONDS} s") from None
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise interrupted(program, str(error)) from None
        raise
    if done.returncode in _KILLED:
        raise interrupted(program, "it was killed")
    return done
