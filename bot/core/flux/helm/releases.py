"""Renders the HelmReleases of a cluster."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor

from bot.core.flux.artifact.sources import Sources
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.release import Release
from bot.core.flux.installation import Installation
from bot.core.flux.objects import Object
from bot.core.remote.remote import Remote
from bot.core.render.runner import Runner


class Helm:
    def __init__(self, runner: Runner, kustomize: Kustomize, remote: Remote) -> None:
        self._runner, self._kustomize, self._remote = runner, kustomize, remote

    def releases(
        self, objects: Sequence[Object], sources: Sources, installation: Installation, pool: Executor
    ) -> tuple[Release, ...]:
        return ()
