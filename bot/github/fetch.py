"""Fetches commits by SHA, without their history, into a bare repository that is kept."""

from __future__ import annotations

import base64
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.source.git import Repository
from bot.github.errors import UnauthorizedError, UnavailableError
from bot.github.locks import locked

_DEADLINE_SECONDS = 300
_INHERITED = ("PATH", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "GIT_SSL_CAINFO", "SSL_CERT_FILE")


def fetch(directory: Path, url: str, token: str, commits: Mapping[str, str]) -> Repository:
    """`commits` gives each SHA a name. A named commit makes the next fetch small."""
    environment = _environment(url, token)
    refspecs = [f"+{sha}:refs/preflux/{name}" for name, sha in commits.items()]
    with locked(directory.with_suffix(".lock")) as lock:
        # Only a killed git leaves these: a living one would hold our lock.
        for leftover in [*directory.glob("*.lock"), *directory.glob("refs/**/*.lock")]:
            leftover.unlink()
        directory.mkdir(exist_ok=True)
        _git(["init", "--quiet", "--bare", "--template="], directory, environment, lock)
        _git(["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, *refspecs], directory, environment, lock)
    return Repository(directory)


def _environment(url: str, token: str) -> dict[str, str]:
    """The token travels here: any user of the machine can read a command line, and git stores URLs."""
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = {
        f"http.{url}.extraHeader": f"Authorization: Basic {basic}",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
        # Another worker may be reading objects that no ref holds any more.
        "gc.auto": "0",
        "maintenance.auto": "false",
    }
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    for index, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | {
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_ALLOW_PROTOCOL": "https:http",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_DIR": ".",
    }


def _git(arguments: list[str], directory: Path, environment: Mapping[str, str], lock: int) -> None:
    try:
        run = subprocess.run(
            ["git", *arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DEADLINE_SECONDS,
            pass_fds=[lock],
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise PrefluxError(f"git {arguments[0]} took longer than the limit of {_DEADLINE_SECONDS} s") from None
    if run.returncode:
        reason = run.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        failure = UnauthorizedError if "could not read Username" in reason else UnavailableError
        raise failure(f"git {arguments[0]} failed: {reason}")
