"""What really happens to a manifest. Answers are kept on disk, so a server starts only for new manifests."""

from __future__ import annotations

import hashlib
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import platformdirs

from benchmarks.conformance.cluster import SERVER_FLAGS, running_cluster
from benchmarks.conformance.repository import surroundings
from benchmarks.conformance.routes import Route, ask, route_of
from bot.core.render.programs import KUSTOMIZE
from scripts.api_server import FLUX_VERSION, KUBERNETES_VERSION


class Fate(StrEnum):
    APPLIES = "applies"
    BUILD = "fails to build"
    SCHEMA = "a schema shows it"
    BEYOND_SCHEMA = "no schema shows it"
    UNKNOWN = "no verdict"


@dataclass(frozen=True)
class Truth:
    fate: Fate
    words: str = ""

    @property
    def fails(self) -> bool:
        return self.fate not in (Fate.APPLIES, Fate.UNKNOWN)


_BUILD = re.compile(r"^(kustomize build failed|failed to generate kustomization)")
_OF_OBJECT = re.compile(
    r"is invalid: |is forbidden: |namespace not specified|not found|invalid (resource name|namespace)"
)
# A zero value is how the server sees a required field that is absent.
_SCHEMA = re.compile(
    r"failed to create typed patch object|failed to convert new object|no matches for kind|normalization error"
    r'|Required value|Unsupported value|Invalid value: (0|""|null|\{\}):| in body '
)
_CUSTOM_SPEC = re.compile(r"\.(fluxcd\.io|example\.com) \S+ is invalid: (?!\[?metadata\.)")


def truth_of(manifest: str, complaint: str | None) -> Truth:
    """Sorts a failure by the programs' words. In doubt, it is one that a schema shows."""
    if complaint and _BUILD.search(complaint):
        return Truth(Fate.BUILD, complaint)
    if (route := route_of(manifest)) in (Route.NO_API_VERSION, Route.ODD_LABELS):
        return Truth(Fate.UNKNOWN, route.value)
    if complaint is None:
        return Truth(Fate.APPLIES)
    if "panic:" in complaint:
        return Truth(Fate.UNKNOWN, complaint)
    is_beyond = _OF_OBJECT.search(complaint) and not _SCHEMA.search(complaint) and not _CUSTOM_SPEC.search(complaint)
    return Truth(Fate.BEYOND_SCHEMA if is_beyond else Fate.SCHEMA, complaint)


def truths(manifests: Sequence[str]) -> Iterator[Truth]:
    path = platformdirs.user_cache_path("preflux-conformance", ensure_exists=True) / "answers.sqlite"
    with ExitStack() as stack:
        store = stack.enter_context(closing(sqlite3.connect(path, timeout=60, isolation_level=None)))
        store.execute("PRAGMA synchronous = OFF")
        store.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, complaint TEXT)")
        cluster = cache(lambda: stack.enter_context(running_cluster()))
        for manifest in manifests:
            key = _key(manifest)
            if (row := store.execute("SELECT complaint FROM answers WHERE key = ?", (key,)).fetchone()) is None:
                row = (ask(cluster(), manifest),)
                store.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (key, *row))
            yield truth_of(manifest, row[0])


def _key(manifest: str) -> str:
    setting = (FLUX_VERSION, KUBERNETES_VERSION, KUSTOMIZE.version, SERVER_FLAGS, surroundings())
    return hashlib.sha256(ascii((setting, route_of(manifest).name, manifest)).encode()).hexdigest()
