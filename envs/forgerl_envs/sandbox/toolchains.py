"""Finds node and rustc, and learns what each needs in order to run confined."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from forgerl_envs.core.errors import RequestError
from forgerl_envs.sandbox.probe import probe


@dataclass(frozen=True, slots=True)
class Toolchain:
    version: str
    argv: tuple[str, ...]
    readable: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict)


ADVICE = {
    "node": "Install Node.js 18 to 22 (on Debian: apt-get install nodejs).",
    "rustc": "Install Rust 1.63 or later and a C linker (on Debian: apt-get install rustc).",
}


def unusable(tool: str, cause: str) -> RequestError:
    message = f"This server cannot use {tool}: {cause.rstrip('.')}. {ADVICE[tool]}"
    return RequestError("toolchain_missing", message)


def find_node() -> Toolchain:
    program, version = _ask("node", "-p", "process.execPath + '\\n' + process.version")
    libraries = (str(Path(program).parent.parent / "lib"), "/usr/share/nodejs")
    # OpenSSL's configuration is out of reach, and node stops if it cannot read it.
    variables = {"OPENSSL_CONF": "/dev/null", "NO_COLOR": "1"}
    argv = (program, "--v8-pool-size=1", "--random-seed=1")
    return Toolchain(version, argv, (program, *libraries), variables)


def find_rustc() -> Toolchain:
    """The compiler itself, not rustup's proxy, which needs its home folder."""
    sysroot, libraries = _ask("rustc", "--print", "sysroot", "--print", "target-libdir")
    if not (linker := shutil.which("cc")):
        raise unusable("rustc", "its linker, cc, is not on the PATH")
    argv = (
        f"{sysroot}/bin/rustc",
        *("--edition=2021", "--color=never", "--cap-lints=allow", "-Ccodegen-units=1"),
        # Linking to the shared standard library takes far less time, and leaves a small program.
        *("-Cprefer-dynamic", "-Cstrip=symbols", f"-Clink-arg=-Wl,-rpath,{libraries}"),
        f"-Clinker={linker}",
    )
    prefixes = (sysroot, Path(linker).resolve().parent.parent, "/usr")
    readable = (f"{prefix}/{part}" for prefix in prefixes for part in ("bin", "lib", "libexec"))
    variables = {"PATH": f"{Path(linker).parent}:/usr/bin:/bin"}
    return Toolchain(_ask("rustc", "--version")[0].split()[1], argv, tuple(readable), variables)


def _ask(tool: str, *arguments: str) -> list[str]:
    if not (program := shutil.which(tool)):
        raise unusable(tool, "it is not on the PATH")
    try:
        done = probe(program, *arguments, cwd="/")
    except OSError as error:
        raise unusable(tool, f"it does not start ({error})") from None
    if done.returncode or not done.stdout.strip():
        raise unusable(tool, f"it does not start ({done.stderr.strip()[:200] or 'no answer'})")
    return done.stdout.splitlines()
