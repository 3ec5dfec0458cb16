"""Builds and runs images: with Docker where an engine answers, and with buildah otherwise."""

import json
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil

from support import require

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "forgerl-image-test"


def run(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout.strip()


def succeeds(*command):
    return subprocess.run([*map(str, command)], capture_output=True).returncode == 0


def choose():
    if shutil.which("docker") and succeeds("docker", "info"):
        return Docker()
    tools = all(map(shutil.which, ["buildah", "debootstrap"])) and os.geteuid() == 0
    require(tools, "needs a Docker engine, or else root with buildah and debootstrap")
    return Buildah()


def flags(name, values):
    return [f"{name}={key}={value}" for key, value in values.items()]


class Docker:
    def build(self, context, tag):
        run("docker", "build", "--tag", tag, context)

    def config(self, tag):
        return json.loads(run("docker", "image", "inspect", tag))[0]["Config"]

    @contextmanager
    def container(self, tag, uid):
        """Gives a function from a program and its variables to the command that runs it."""
        label = f"forgerl-image-test={uuid.uuid4().hex}"
        start = ["docker", "run", "--network=host", f"--user={uid}:{uid}", f"--label={label}"]
        start += ["--read-only", "--tmpfs=/tmp:exec", "--entrypoint="]
        try:
            yield lambda program, env: [*start, *flags("--env", env), tag, *program]
        finally:
            for made in run("docker", "ps", "--all", "--quiet", f"--filter=label={label}").split():
                run("docker", "rm", "--force", made)

    def run_once(self, tag, user, mounts, script):
        """A shell script, in a new container that it may write to."""
        volumes = [f"--volume={outside}:{inside}" for inside, outside in mounts.items()]
        start = ["docker", "run", "--rm", "--network=none", f"--user={user}", *volumes]
        return run(*start, tag, "sh", "-c", script)

    def terminate(self, process):
        """`docker run` passes the signal on, and ends with the container's status."""
        process.terminate()
        return process.wait(60)


class Buildah:
    """Needs no engine and makes no namespace for the network, so it publishes no port."""

    BASE = "localhost/bookworm-minbase"

    def __init__(self):
        # A store of our own: removing CACHE removes every image that these tests made.
        self._buildah = ["buildah", f"--root={CACHE / 'store'}", f"--runroot={CACHE / 'run'}"]
        if not succeeds(*self._buildah, "inspect", "--type=image", self.BASE):
            self._bootstrap()

    def _bootstrap(self):
        archives = ["Label: Debian", "Created-By: Packages"]
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *archives).split()
        require(mirrors, "apt knows no Debian mirror: run apt-get update")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            root, archive = Path(scratch, "root"), Path(scratch, "root.tar")
            run("debootstrap", "--variant=minbase", "bookworm", root, mirrors[0])
            # As in the slim image: dpkg neither syncs nor unpacks manuals.
            slim = "force-unsafe-io\npath-exclude /usr/share/doc/*\npath-exclude /usr/share/man/*\n"
            (root / "etc/dpkg/dpkg.cfg.d/slim").write_text(slim)
            leave_out = ["--exclude=./var/cache/apt/*", "--exclude=./var/lib/apt/lists/*"]
            run("tar", "--create", "--file", archive, "--directory", root, *leave_out, ".")
            name = run(*self._buildah, "from", "scratch")
            run(*self._buildah, "add", name, archive, "/")
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        run(*self._buildah, "config", f"--env={path}", name)
        run(*self._buildah, "commit", "--rm", "--format=docker", name, self.BASE)

    def build(self, context, tag):
        options = ["--isolation=chroot", "--pull-never", "--format=docker", "--network=host"]
        arguments = {"BASE_IMAGE": self.BASE}
        if bundle := os.environ.get("PIP_CERT"):
            arguments["PIP_CERT"] = "/run/pip-cert.pem"
            options.append(f"--volume={bundle}:{arguments['PIP_CERT']}:ro")
        options += flags("--build-arg", arguments)
        run(*self._buildah, "build", "--layers", *options, f"--tag={tag}", context)

    def config(self, tag):
        return json.loads(run(*self._buildah, "inspect", "--type=image", tag))["Docker"]["config"]

    @contextmanager
    def container(self, tag, uid):
        name = run(*self._buildah, "from", "--pull-never", tag)
        start = [*self._buildah, "run", "--isolation=chroot", "--network=host"]
        try:
            # buildah has no --read-only, so close the folders that anyone may write to.
            run(*start, "--user=0:0", name, "chmod", "755", "/data", "/run/lock", "/var/tmp")
            start.append(f"--user={uid}:{uid}")
            yield lambda program, env: [*start, *flags("--env", env), name, "--", *program]
        finally:
            run(*self._buildah, "rm", name)

    def run_once(self, tag, user, mounts, script):
        volumes = [f"--volume={outside}:{inside}" for inside, outside in mounts.items()]
        name = run(*self._buildah, "from", "--pull-never", tag)
        start = [*self._buildah, "run", "--isolation=chroot", "--network=host", f"--user={user}"]
        try:
            return run(*start, *volumes, name, "--", "sh", "-c", script)
        finally:
            run(*self._buildah, "rm", name)

    def terminate(self, process):
        """Signal the container's first process, as an engine does, and give its status."""
        if process.poll() is None:
            inside = psutil.Process(process.pid).children(recursive=True)
            next((child for child in inside if child.name() == "tini"), process).terminate()
        return process.wait(60)
