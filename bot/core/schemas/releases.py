"""The releases of Flux and Kubernetes that a cluster runs, and those that the shipped data covers."""

from __future__ import annotations

from datetime import date

from msgspec import Struct

from bot.core.prose import Prose, say

Version = tuple[int, int]

# The oldest Kubernetes that `flux check` accepts, by the minor release of Flux 2.
_LEAST_KUBERNETES = {0: 20, 1: 25, 2: 26, 3: 28, 4: 28, 5: 30, 6: 31, 7: 32, 8: 33, 9: 33}
_LEAST_KUBERNETES_BEFORE_FLUX_2 = 16
_LAST_FLUX_0 = (0, 41)
_FLUX_RELEASED = [
    (9, date(2026, 6, 30)), (8, date(2026, 2, 24)), (7, date(2025, 9, 30)), (6, date(2025, 5, 29)),
    (5, date(2025, 2, 20)), (4, date(2024, 9, 30)), (3, date(2024, 5, 13)), (2, date(2023, 12, 12)),
    (1, date(2023, 8, 24)), (0, date(2023, 7, 5)),
]  # fmt: skip


class Product(Struct, frozen=True):
    name: Prose
    newest: Version
    """That the shipped data covers."""

    def release(self, minor: int) -> Version:
        return self.newest[0], minor

    def named(self, version: Version) -> Prose:
        return say("{} {}.{}", self.name, *version)


FLUX = Product(say("Flux"), (2, 9))
KUBERNETES = Product(say("Kubernetes"), (1, 37))


def newest_flux_on(day: date) -> Version:
    return next((FLUX.release(minor) for minor, released in _FLUX_RELEASED if day >= released), _LAST_FLUX_0)


def product_of(group: str) -> Product:
    """Of a group in the shipped data."""
    return FLUX if group.endswith(".fluxcd.io") else KUBERNETES


class Releases(Struct, frozen=True):
    """None where the version is not stated."""

    flux: Version | None = None
    kubernetes: Version | None = None
    shows_old_flux: bool = False
    """The cluster's root is written in an API version that later releases removed."""
    newest_flux: Version = FLUX.newest
    """That there was when the tree was written."""

    def stated(self, product: Product) -> Version | None:
        return self.flux if product is FLUX else self.kubernetes

    def is_ahead(self, product: Product) -> bool:
        """Whether the cluster may know more than the shipped data."""
        return (self.stated(product) or product.newest) > product.newest

    def oldest(self, product: Product) -> Version:
        """The oldest release that the cluster is taken to run. What only a later one removed may still work."""
        if stated := self.stated(product):
            return stated
        if product is FLUX:
            major, minor = self.newest_flux
            previous = FLUX.release(minor - 1) if major == 2 and minor else _LAST_FLUX_0
            return min(previous, FLUX.release(0)) if self.shows_old_flux else previous
        major, minor = min(self.oldest(FLUX), FLUX.newest)
        return KUBERNETES.release(_LEAST_KUBERNETES[minor] if major == 2 else _LEAST_KUBERNETES_BEFORE_FLUX_2)
