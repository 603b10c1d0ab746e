"""The process behind `run_isolated`. It warms up once, forks for each call, and ends an unwanted fork."""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from msgspec import Struct

from bot.core.analysis.analyse import analyse
from bot.core.analysis.report import Report
from bot.core.disk_cache import code_fingerprint
from bot.core.errors import PrefluxError
from bot.core.source.git import GitError
from bot.core.source.tree import Tree
from bot.core.tools.confinement import tie
from bot.core.tools.programs import HELM, executable

_SYNC = b"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@example.com/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, path: ./cluster, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
_RELEASE = b"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: default}
spec: {interval: 1m, url: "https://example.com/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: default}
spec: {interval: 1m, chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}}
"""
_BASE = {".preflux.yaml": b"advisory: false\n", "cluster/flux-system/gotk-sync.yaml": _SYNC, "cluster/a.yaml": _RELEASE}
_CHANGE = {
    "cluster/a.yaml": _RELEASE.replace(b"1m", b"2m"),
    "cluster/b.yaml": b"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n",
}


class Call(Struct, frozen=True):
    call: bytes
    environment: dict[str, str]
    most_bytes: int


class Returned(Struct, frozen=True):
    value: object


class Crashed(Struct, frozen=True):
    """Without the exception's message, which could quote a Secret."""

    kind: str
    frames: str


class Died(Struct, frozen=True):
    status: int


def serve(descriptor: int) -> None:
    """It has one thread, so it may fork. Each request gets one answer; None from the caller ends the running one."""
    warm_up()
    gc.freeze()  # or a fork's collector would touch, and so copy, every page
    gc.set_threshold(200_000)  # an analysis makes millions of small objects, and frees few
    with Connection(descriptor) as caller, suppress(EOFError, ConnectionError):
        while True:
            if request := caller.recv():
                caller.send_bytes(_answer(request, caller))


def _answer(request: Call, caller: Connection) -> bytes:
    with suppress(Exception):  # what the call imports is then there for later forks too; a fork reports any failure
        pickle.loads(request.call)
    answers, answer = multiprocessing.Pipe(duplex=False)
    line, held = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="preflux-", ignore_cleanup_errors=True) as scratch, answers, line, held:
        fork = multiprocessing.get_context("fork").Process(target=_work, args=(request, scratch, answer, caller, held))
        fork.start()
        assert fork.pid
        try:
            with suppress(OSError):  # the fork does this too, and may have ended since
                os.setpgid(fork.pid, fork.pid)
                tie(line.fileno(), -fork.pid)
            answer.close()
            if caller not in wait([caller, answers]):
                with suppress(EOFError, OSError):
                    return answers.recv_bytes()
                fork.join(1)  # its pipe closes a moment before its status is known
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(fork.pid, signal.SIGKILL)
            fork.join()
    return pickle.dumps(Died(fork.exitcode or 0))


def _work(request: Call, scratch: str, answer: Connection, *not_ours: Connection) -> None:
    os.setpgid(0, 0)
    for connection in not_ours:
        connection.close()
    os.environ.clear()
    os.environ.update(request.environment, TMPDIR=scratch)
    tempfile.tempdir = scratch
    if sys.platform == "linux":
        with suppress(ValueError):  # a lower limit stands
            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, (request.most_bytes, hard))
    answer.send_bytes(_outcome(lambda: pickle.loads(request.call)()))


def _outcome(call: Callable[[], object]) -> bytes:
    try:
        return pickle.dumps(Returned(call()))
    except PrefluxError as error:  # a subclass with arguments of its own would not unpickle
        return pickle.dumps((GitError if isinstance(error, GitError) else PrefluxError)(str(error)))
    except MemoryError:
        pass  # the exception holds the frames that hold the memory
    except Exception as error:
        return pickle.dumps(Crashed(type(error).__name__, "".join(traceback.format_tb(error.__traceback__))))
    return pickle.dumps(Crashed(MemoryError.__name__, ""))


def warm_up() -> Report | None:
    """Analyses a tiny change, so that all that an analysis imports and compiles is there before the first fork.

    It contacts no host, and its threads have ended when it returns.
    """
    # The core imports these at its first fetch, which would be in every fork.
    from bot.core.remote import transport  # noqa: F401
    from bot.core.remote.protocols import git, helm_repository, oci  # noqa: F401
    from bot.github.analysis import analyses  # noqa: F401

    code_fingerprint()
    with suppress(Exception):  # a real analysis will fail in the same way, and report it in its check
        executable(HELM)
        return analyse(Tree.of(_BASE | _CHANGE), Tree.of(_BASE))
    return None
