"""Each cluster's versions of Flux and Kubernetes, and whether they are stated, inferred or assumed."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.commands.doctor.observation import Observation
from bot.core.flux.fleet import Cluster
from bot.core.flux.installation import other_kustomize
from bot.core.kube.schemas.releases import FLUX, KUBERNETES, Certainty
from bot.core.message import msg
from bot.core.settings.model import FILE_NAME


def versions_of(cluster: Cluster) -> Iterator[Observation]:
    releases, where = cluster.installation.releases, (msg("{}", cluster.name),)
    for product in (FLUX, KUBERNETES):
        runs = releases.of(product)
        fact = msg("{}, {}", runs.named, runs.origin)
        if releases.is_ahead(product):
            fact = msg("{}; preflux knows up to {}", fact, product.named(product.newest))
            yield Observation("note", fact, msg("upgrade preflux"), where)
        elif runs.exact and runs.certainty is Certainty.STATED:
            yield Observation("ok", fact, None, where)
        else:
            yield Observation("note", fact, msg("set {} in {}", product.setting, FILE_NAME), where)
    yield from (Observation("note", each) for each in other_kustomize(cluster.installation, cluster.name))
