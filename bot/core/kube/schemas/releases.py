"""The releases of Flux and Kubernetes that a cluster may run, and those that the shipped data covers."""

from __future__ import annotations

from datetime import date
from enum import Enum, auto

from msgspec import Struct

from bot.core.message import Message, listing, msg

Version = tuple[int, int]

ANY: Version = (0, 0)

# The oldest Kubernetes that `flux check` accepts, by the minor release of Flux 2.
_LEAST_KUBERNETES = {0: 20, 1: 25, 2: 26, 3: 28, 4: 28, 5: 30, 6: 31, 7: 32, 8: 33, 9: 33, 10: 35}
_LEAST_KUBERNETES_BEFORE_FLUX_2 = 16
_LAST_FLUX_0 = (0, 41)
_FLUX_RELEASED = [
    (10, date(2026, 10, 26)), (9, date(2026, 6, 30)), (8, date(2026, 2, 24)), (7, date(2025, 9, 30)),
    (6, date(2025, 5, 29)), (5, date(2025, 2, 20)), (4, date(2024, 9, 30)), (3, date(2024, 5, 13)),
    (2, date(2023, 12, 12)), (1, date(2023, 8, 24)), (0, date(2023, 7, 5)),
]  # fmt: skip


class Product(Struct, frozen=True):
    name: Message
    newest: Version
    """That the shipped data covers."""
    setting: str

    def release(self, minor: int) -> Version:
        return self.newest[0], minor

    def named(self, version: Version) -> Message:
        return msg("{} {}.{}", self.name, *version)


FLUX = Product(msg("Flux"), (2, 10), "versions.flux")
KUBERNETES = Product(msg("Kubernetes"), (1, 37), "versions.kubernetes")


def newest_flux_on(day: date) -> Version:
    return next((FLUX.release(minor) for minor, released in _FLUX_RELEASED if day >= released), _LAST_FLUX_0)


def oldest_maintained(newest_flux: Version) -> Version:
    """Flux maintains its last three minor releases."""
    major, minor = newest_flux
    return FLUX.release(minor - 2) if major == 2 and minor >= 2 else ANY


def least_kubernetes(flux: Version) -> Version:
    """That this Flux supports."""
    major, minor = min(flux, FLUX.newest)
    return KUBERNETES.release(_LEAST_KUBERNETES[minor] if major == 2 else _LEAST_KUBERNETES_BEFORE_FLUX_2)


def product_of(group: str) -> Product:
    """Of a group in the shipped data."""
    return FLUX if group.endswith(".fluxcd.io") else KUBERNETES


class Certainty(Enum):
    STATED = auto()
    """By the settings, or by the manifests that install it."""
    INFERRED = auto()
    ASSUMED = auto()
    """Nothing shows it, so an error must hold for every release."""


class Bound(Struct, frozen=True):
    """One end of a range of releases. The release itself is within the range."""

    version: Version
    evidence: Message
    """It follows the word "from"."""
    is_stated: bool = False


class Range(Struct, frozen=True):
    """The releases of one product that a cluster may run. An error must hold for all of them."""

    product: Product
    lower: Bound | None = None
    upper: Bound | None = None
    removal: Bound | None = None
    """The last release that serves all the API versions in use. It is no upper bound: they may be failing already."""

    @classmethod
    def exactly(cls, product: Product, version: Version | None, evidence: Message) -> Range:
        bound = Bound(version, evidence, is_stated=True) if version else None
        return cls(product, bound, bound)

    @property
    def oldest(self) -> Version:
        return self.lower.version if self.lower else ANY

    @property
    def latest(self) -> Version | None:
        return self.upper.version if self.upper else None

    @property
    def exact(self) -> Version | None:
        return self.latest if self.latest == self.oldest else None

    @property
    def certainty(self) -> Certainty:
        bounds = [each for each in (self.lower, self.upper) if each]
        if not bounds:
            return Certainty.ASSUMED
        return Certainty.STATED if all(each.is_stated for each in bounds) else Certainty.INFERRED

    def is_before(self, version: Version) -> bool:
        """For certain."""
        return self.latest is not None and self.latest < version

    @property
    def named(self) -> Message:
        if self.exact:
            return self.product.named(self.exact)
        if self.lower and self.latest:
            return msg("{} to {}.{}", self.product.named(self.oldest), *self.latest)
        if self.latest:
            return msg("{} or earlier", self.product.named(self.latest))
        if self.lower:
            return msg("{} or later", self.product.named(self.oldest))
        return msg("any release of {}", self.product.name)

    @property
    def origin(self) -> Message:
        """How the range is known. It follows `named` and a comma."""
        if self.certainty is Certainty.ASSUMED:
            return msg("assumed because nothing shows the version")
        evidence = listing(dict.fromkeys(each.evidence for each in (self.lower, self.upper) if each))
        return msg("stated by {}" if self.certainty is Certainty.STATED else "inferred from {}", evidence)

    @property
    def remark(self) -> Message:
        verb = msg("may run" if self.certainty is Certainty.ASSUMED else "runs")
        return msg("this cluster {} {}, {}", verb, self.named, self.origin)


class Releases(Struct, frozen=True):
    flux: Range = Range(FLUX)
    kubernetes: Range = Range(KUBERNETES)
    newest_flux: Version = FLUX.newest
    """That there was when the tree was written."""
    is_flux_in_settings: bool = False
    """The settings name its version, so it may be the next upgrade, and newer than the CRDs in Git."""

    def of(self, product: Product) -> Range:
        return self.flux if product is FLUX else self.kubernetes

    def oldest(self, product: Product) -> Version:
        return self.of(product).oldest

    def latest(self, product: Product) -> Version:
        """The newest release that the cluster may run, or else the newest that preflux knows."""
        known = self.newest_flux if product is FLUX else product.newest
        return self.of(product).latest or max(known, self.oldest(product))

    def is_ahead(self, product: Product) -> bool:
        """Whether the cluster is known to be newer than the shipped data."""
        return self.oldest(product) > product.newest

    def may_be_ahead(self, product: Product) -> bool:
        is_old_tree = product is FLUX and self.newest_flux < FLUX.newest
        is_open = self.of(product).latest is None and not is_old_tree
        return is_open or self.latest(product) > product.newest
