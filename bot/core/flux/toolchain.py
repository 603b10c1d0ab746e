"""What the walks of all trees in one analysis share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from bot.core.disk_cache import DiskCache
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.controller import Helm
from bot.core.remote.remote import Remote
from bot.core.tools.runner import Runner

OnBuild = Callable[[str, int, int], object]


class Toolchain(Struct, frozen=True):
    runner: Runner
    kustomize: Kustomize
    helm: Helm
    remote: Remote
    urls: Sequence[str]
    """The repository's own."""
    on_build: OnBuild | None = None

    @classmethod
    def of(cls, store: DiskCache, remote: Remote, urls: Sequence[str], on_build: OnBuild | None = None) -> Toolchain:
        runner = Runner(store)
        kustomize = Kustomize(runner, store)
        return cls(runner, kustomize, Helm(runner, kustomize, remote, store), remote, urls, on_build)
