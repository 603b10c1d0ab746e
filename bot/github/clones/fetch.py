"""Fetches commits by SHA, without their history, into a bare repository that is kept."""

from __future__ import annotations

import base64
import logging
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.core.errors import PrefluxError
from bot.core.source.git import Repository, reason_in
from bot.github import programs
from bot.github.client.api import PostponedError, UnauthorizedError, UnavailableError
from bot.github.clones import kept
from bot.github.clones.history import History

MOST_BYTES = 2 << 30
_DEADLINE_SECONDS = 300
_LISTING_SECONDS = 30
_INHERITED = ("PATH", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "GIT_SSL_CAINFO", "SSL_CERT_FILE")

log = logging.getLogger(__name__)


def fetch(
    directory: Path, url: str, token: str, commits: Mapping[str, str], on_wait: Callable[[], None] = lambda: None
) -> Repository:
    """`commits` gives each SHA a name. A named commit makes the next fetch small.

    `on_wait` is called for as long as another fetch has the directory.
    """
    with _git_in(directory, url, token, on_wait) as git:
        kept.tidy(directory)
        is_new = not directory.exists()
        try:
            # A re-run, or the second of the two webhooks for one push, finds its commits here.
            if is_new or not (is_intact := _is_intact(git, *commits.values())):
                _download(git, directory, url, commits)
                is_intact = is_new or _is_intact(git, *commits.values())
        except UnauthorizedError:
            raise
        except UnavailableError:
            if is_new or _is_intact(git, "--all"):
                raise
            is_intact = False
        if not is_intact:
            if not kept.remove_unless_read(directory):
                raise PostponedError("the kept repository is damaged, and another review is reading it", seconds=5)
            log.warning("%s is damaged, and is fetched again", directory)
            _download(git, directory, url, commits)
        repository = kept.open_for_reading(directory)
    kept.evict(directory.parent.parent)
    return repository


def find_commit(directory: Path, commit: str, on_wait: Callable[[], None]) -> Repository | None:
    """None unless it has been fetched already."""
    with _git_in(directory, "", "", on_wait) as git:
        return kept.open_for_reading(directory) if directory.exists() and _is_intact(git, commit) else None


def fetch_history(
    directory: Path, url: str, token: str, commits: Sequence[str], on_wait: Callable[[], None]
) -> History:
    """With all their ancestors, and no files. It is kept too, so the next fetch brings only what is new."""
    with _git_in(directory, url, token, on_wait) as git:
        kept.tidy(directory)
        try:
            _download(git, directory, url, {commit: commit for commit in commits}, extent=("--filter=tree:0",))
        except UnavailableError:
            kept.remove_unless_read(directory)  # it may be damaged
            raise
        return History(kept.open_for_reading(directory))


def list_branches(url: str, token: str) -> dict[str, str]:
    """The tip of each, by its name."""
    command, environment = ["git", "ls-remote", "--heads", "--", url], _environment(url, token)
    try:
        run = programs.run(command, cwd=Path("/"), env=environment, timeout=_LISTING_SECONDS)
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"git ls-remote took longer than {_LISTING_SECONDS} s") from None
    if run.returncode:
        raise UnavailableError(f"git ls-remote failed: {reason_in(run.stderr.decode(errors='replace'))}")
    rows = (row.decode(errors="replace").partition("\trefs/heads/") for row in run.stdout.splitlines())
    return {branch: tip for tip, _, branch in rows}


def first_parent(url: str, token: str, commit: str) -> str:
    """Empty for a root commit. Only the commit itself is fetched, and nothing is kept."""
    with (
        TemporaryDirectory(prefix="preflux-") as scratch,
        _git_in(directory := Path(scratch, "commit.git"), url, token) as git,
    ):
        try:
            _download(git, directory, url, {"head": commit}, ("--depth=1", "--filter=tree:0"))
            # A shallow clone hides the parents from all but the raw object, whose second line names the first.
            field, _, value = Repository(directory).lines("cat-file", "commit", commit)[1].partition(" ")
        except PrefluxError as error:
            raise UnavailableError(str(error)) from None
        return value if field == "parent" else ""


@contextmanager
def _git_in(
    directory: Path, url: str, token: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[Callable[..., str]]:
    """Takes the clone's lock, and yields the function that runs git there."""
    with kept.locked(directory.with_suffix(".lock"), on_wait=on_wait) as lock:
        yield partial(_git, directory=directory, environment=_environment(url, token), lock=lock)


def _download(
    git: Callable[..., str],
    directory: Path,
    url: str,
    commits: Mapping[str, str],
    extent: Sequence[str] = ("--depth=1",),
) -> None:
    if not directory.exists():
        directory.mkdir()
        git("init", "--quiet", "--bare", "--template=")
    refspecs = [f"+{sha}:refs/preflux/{name}" for name, sha in commits.items()]
    try:
        git("fetch", "--quiet", *extent, "--no-tags", "--", url, *refspecs)
    except UnavailableError:
        if any(part.stat().st_size >= MOST_BYTES for part in directory.glob("objects/pack/tmp_*")):
            raise PrefluxError(f"the commits to fetch are larger than the limit of {MOST_BYTES >> 20} MB") from None
        raise
    finally:
        for part in list(directory.glob("objects/pack/tmp_*")):
            part.unlink(missing_ok=True)


def _is_intact(git: Callable[..., str], *commits: str) -> bool:
    """Whether every file of the commits is there, and has its hash. Of some damage git only warns."""
    try:
        return not git("rev-list", "--quiet", "--objects", "--verify-objects", "--no-walk", *commits)
    except UnavailableError:
        return False


def _environment(url: str, token: str) -> dict[str, str]:
    """The token travels here: any user of the machine can read a command line, and git stores URLs."""
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = {
        f"http.{url}.extraHeader": f"Authorization: Basic {basic}",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
        "fetch.unpackLimit": "1",  # one file for each fetch, so that a limit on files bounds it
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


def _git(*arguments: str, directory: Path, environment: Mapping[str, str], lock: int) -> str:
    """What git warns of."""
    command = ["/bin/sh", "-c", f'ulimit -c 0; ulimit -f {MOST_BYTES // 512}; exec git "$@"', "git", *arguments]
    try:
        run = programs.run(command, cwd=directory, env=environment, timeout=_DEADLINE_SECONDS, pass_fds=[lock])
    except subprocess.TimeoutExpired:
        raise PrefluxError(f"git {arguments[0]} took longer than the limit of {_DEADLINE_SECONDS} s") from None
    said = run.stderr.decode(errors="replace").strip()
    if run.returncode == -signal.SIGTERM:  # the server is stopping, and nothing is damaged
        raise PostponedError(f"git {arguments[0]} was stopped", seconds=5)
    if run.returncode:
        reason = reason_in(said)
        failure = UnauthorizedError if "could not read Username" in reason else UnavailableError
        raise failure(f"git {arguments[0]} failed: {reason}")
    return said
