"""Installs the real servers that the tests and benchmarks start. It needs no root."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

import platformdirs

from scripts import conda

_HOME = platformdirs.user_data_path("preflux-programs")


def redis_server() -> Path:
    if found := shutil.which("redis-server"):
        return Path(found)
    program = _HOME / "redis" / "bin" / "redis-server"
    if not program.exists():
        conda.install(_HOME / "redis", "redis-server")
    return program


def docker_registry() -> Path | None:
    """None where it is neither installed nor to be had from Debian."""
    if found := shutil.which("docker-registry"):
        return Path(found)
    program = _HOME / "docker-registry"
    if not program.exists():
        if not shutil.which("apt-get"):
            return None
        _HOME.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_HOME) as scratch:
            _unpack("docker-registry", Path(scratch))
            Path(scratch, "usr/bin/docker-registry").replace(program)
    return program


def _unpack(package: str, directory: Path) -> None:
    """With package lists of its own, since the system's may be absent and only root can renew them."""
    (directory / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={directory}/lists", f"-oDir::Cache={directory}"]
    for command in (["update"], ["download", package]):
        subprocess.run([*apt, "-oAPT::Sandbox::User=root", *command], cwd=directory, check=True)
    subprocess.run(["dpkg-deb", "--extract", *directory.glob("*.deb"), directory], check=True)


if __name__ == "__main__":
    print(redis_server(), docker_registry() or "no docker-registry here, so its tests are skipped", sep="\n")
