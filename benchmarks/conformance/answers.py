"""The real programs' answers, kept on disk by content and version, so that a server starts only for new questions."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, cached_property

import platformdirs

from benchmarks.conformance.cluster import SERVER_FLAGS, Cluster, running_cluster
from benchmarks.conformance.repository import surroundings
from benchmarks.conformance.routes import ask, route_of
from bot.core.tools.programs import KUSTOMIZE
from scripts.api_server import FLUX_VERSION, KUBERNETES_VERSION


class Answers:
    def __init__(self, store: sqlite3.Connection, cluster: Callable[[], Cluster]) -> None:
        self._store, self._cluster = store, cluster
        store.execute("PRAGMA synchronous = OFF")
        store.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, complaint TEXT)")

    def complaint(self, manifest: str) -> str | None:
        return self._remembered((route_of(manifest).name, manifest), lambda cluster: ask(cluster, manifest))

    @cached_property
    def required_names(self) -> set[str]:
        names = self._remembered(("required",), lambda cluster: " ".join(cluster.required_names()))
        return set((names or "").split())

    def _remembered(self, question: tuple[str, ...], answer: Callable[[Cluster], str | None]) -> str | None:
        setting = (FLUX_VERSION, KUBERNETES_VERSION, KUSTOMIZE.version, SERVER_FLAGS, surroundings())
        key = hashlib.sha256(ascii((setting, *question)).encode()).hexdigest()
        row: tuple[str | None] | None
        if (row := self._store.execute("SELECT complaint FROM answers WHERE key = ?", (key,)).fetchone()) is None:
            row = (answer(self._cluster()),)
            self._store.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (key, *row))
        return row[0]


@contextmanager
def open_answers() -> Iterator[Answers]:
    path = platformdirs.user_cache_path("preflux-conformance", ensure_exists=True) / "answers.sqlite"
    with ExitStack() as stack:
        store = stack.enter_context(closing(sqlite3.connect(path, timeout=60, isolation_level=None)))
        yield Answers(store, cache(lambda: stack.enter_context(running_cluster())))
