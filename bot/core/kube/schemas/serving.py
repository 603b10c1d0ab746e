"""Whether a cluster serves an API version of a kind, and if not, what was probably meant."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.releases import FLUX, KUBERNETES, Product, Range, Releases, oldest_maintained, product_of
from bot.core.kube.schemas.stock import Rank, may_have_grown, scopes, shipped, versions_served
from bot.core.kube.violation import Check, ErrorType, Violation, Write
from bot.core.message import Message, listing, msg
from bot.core.suggest import is_one_edit_apart, nearest

_FIRST_FULLY_KNOWN = {FLUX: (2, 0), KUBERNETES: (1, 25)}


class Apis(Struct, frozen=True):
    """What a cluster's API server knows."""

    catalog: Catalog
    releases: Releases

    def unserved(self, api_version: str, kind: str) -> Violation | None:
        """None also where a CRD that is not in the repository may serve it."""
        group, _, version = api_version.rpartition("/")
        if (group, kind) in self.catalog.own_kinds:
            return self._own_version(group, version, kind) or self._lost_in_upgrade(group, version, kind)
        if (api_version, kind) in self.catalog.published:
            return None
        if kind in shipped().get(group, ()):
            return self._shipped_version(api_version, kind)
        return self._unknown_kind(api_version, kind) if group in shipped() else self._unknown_group(group, kind)

    def _own_version(self, group: str, version: str, kind: str) -> Violation | None:
        served = self.catalog.own_kinds[group, kind]
        if served is None or version in served:
            return None
        reason = msg("the CRD of {} in this cluster serves {}, not {}", kind, listing(served), version)
        return _unserved("apiVersion", reason, self._served(group, kind))

    def _lost_in_upgrade(self, group: str, version: str, kind: str) -> Violation | None:
        """Flux's CRDs in Git still serve it, but the Flux that the settings name does not."""
        if not self.releases.is_flux_in_settings or product_of(group) is not FLUX:
            return None
        runs, lifetime = self.releases.flux, shipped().get(group, {}).get(kind, {}).get(version)
        if not (lifetime and lifetime.until and lifetime.until <= runs.oldest):
            return None
        reason = msg("{} of {} was removed in {}", kind, f"{group}/{version}", FLUX.named(lifetime.until))
        later = [f"{group}/{each}" for each in versions_served(group, kind, runs.oldest)]
        return _unserved("apiVersion", reason, [it for it in later if it in self._served(group, kind)], runs.remark)

    def _shipped_version(self, api_version: str, kind: str) -> Violation | None:
        group, _, version = api_version.rpartition("/")
        product, meant = product_of(group), self._served(group, kind) or self._elsewhere(kind)
        runs, lifetime = self.releases.of(product), shipped()[group][kind].get(version)
        if lifetime is None:
            return self._unknown_version(group, version, kind, meant)
        arrival = msg("{} of {} came with {}", kind, api_version, product.named(lifetime.since))
        if runs.is_before(lifetime.since):
            return _unserved("apiVersion", arrival, meant, runs.remark)
        if runs.removal and runs.removal.version < lifetime.since:
            remark = msg("{}; no release serves both", Range(product, upper=runs.removal).remark)
            older = tuple(f"{group}/{each}" for each in versions_served(group, kind, runs.oldest))
            return _unserved("apiVersion", arrival, older, remark)
        if lifetime.until and lifetime.until <= self.releases.latest(product):
            reason = msg("{} of {} was removed in {}", kind, api_version, product.named(lifetime.until))
            if lifetime.until <= runs.oldest:
                return _unserved("apiVersion", reason, meant, runs.remark)
            # It may work today, so its successor must work on the oldest release too.
            is_known = runs.oldest >= _FIRST_FULLY_KNOWN[product]
            oldest = [f"{group}/{each}" for each in versions_served(group, kind, runs.oldest) if is_known]
            safe = tuple(each for each in meant if each in oldest)
            advice = msg(
                "move to a current {}; or set {} in {} to learn whether this fails",
                "apiVersion",
                product.setting,
                ".preflux.yaml",
            )
            return replace(_unserved("apiVersion", reason, safe, runs.remark), doubt=runs.remark, advice=advice)
        return None

    def _unknown_version(self, group: str, version: str, kind: str, meant: tuple[str, ...]) -> Violation:
        product = product_of(group)
        found = _unserved("apiVersion", msg("{} has no version {}", kind, version), meant)
        rank, newest = Rank.of(version), max((Rank.of(each) for each in shipped()[group][kind]), key=_by_age)
        if _by_age(rank) < _by_age(newest):
            is_forgotten = self.releases.of(product).is_before(_FIRST_FULLY_KNOWN[product]) and not rank.is_stable
            doubt = msg("preflux does not know all versions of so old a release")
            return found.doubted(doubt if is_forgotten else None)
        if rank.major == newest.major:
            return self._unless_new(found, product) if self.releases.may_be_ahead(product) else found
        # A major version that other kinds have is copied from one of them, as `v2` is from a HelmRelease.
        groups = (kinds for other, kinds in shipped().items() if product_of(other) is product)
        majors = {Rank.of(each).major for kinds in groups for versions in kinds.values() for each in versions}
        may_be_new = self.releases.is_ahead(product) if rank.major in majors else self.releases.may_be_ahead(product)
        return self._unless_new(found, product) if may_be_new and rank.major == newest.major + 1 else found

    def _unknown_kind(self, api_version: str, kind: str) -> Violation:
        """In a group of Kubernetes or Flux, which nobody else adds to."""
        group, reason = api_version.rpartition("/")[0], msg("{} has no kind {}", api_version, kind)
        if elsewhere := self._elsewhere(kind):
            return _unserved("apiVersion", reason, elsewhere)
        near, product = nearest(kind, shipped()[group]), product_of(group)
        # `HelmRepo` and `HelmRepositories` are no new kinds.
        longer = [each for each in shipped()[group] if each.startswith(kind.removesuffix("ies"))]
        found = _unserved("kind", reason, tuple((near or longer)[:2]))
        is_typo = not re.fullmatch("[A-Z][a-zA-Z0-9]*", kind) or any(is_misspelt(kind, each) for each in near)
        if is_typo or longer or not may_have_grown(product, api_version, self.releases):
            return found
        return self._unless_new(found, product)

    def _unknown_group(self, group: str, kind: str) -> Violation | None:
        """A chart may define nearly any group and kind, so only a typo of a known one is a fault."""
        if "." not in group:  # a CRD's group must have one
            return _unserved("apiVersion", msg("there is no API group {}", group), self._elsewhere(kind))
        add_on_kinds = scopes().get(group, {})
        if kind in add_on_kinds:
            return None
        for own_kind in (*(each for own_group, each in self.catalog.own_kinds if own_group == group), *add_on_kinds):
            if is_misspelt(kind, own_kind):
                return _unserved("kind", msg("the CRDs of {} have no kind {}", group, kind), (own_kind,))
        for known in self._groups_of(kind):
            is_typo = is_one_edit_apart(group, known) or group.lower() == known
            if known not in shipped():
                # Some operators have a group for each service, such as `ecs.` and `eks.`, with the same kinds.
                is_typo = is_typo and group.lower().partition(".")[0] == known.partition(".")[0]
            elif product_of(known) is FLUX:
                is_typo = is_typo or group.endswith(".toolkit.fluxcd.io")
            if is_typo or (known in shipped() and _is_garbled(group, known)):
                reason = msg("the group of {} is {}, not {}", kind, known, group)
                doubt = None if is_typo else msg("a CRD outside Git could define that group")
                return _unserved("apiVersion", reason, self._served(known, kind)).doubted(doubt)
        return None

    def _unless_new(self, found: Violation, product: Product) -> Violation:
        if product is FLUX and self.catalog.published:
            return found
        newest, runs = product.named(product.newest), self.releases.of(product).remark
        remark = msg("a release after {}, where preflux's schemas end, may serve it; {}", newest, runs)
        return replace(found, doubt=remark, remedies=(), remark=remark, may_be_new=True)

    def _groups_of(self, kind: str) -> Iterable[str]:
        own = [group for group, own_kind in self.catalog.own_kinds if own_kind == kind]
        return dict.fromkeys([*(group for group, kinds in shipped().items() if kind in kinds), *own])

    def _elsewhere(self, kind: str) -> tuple[str, ...]:
        return tuple(each for group in self._groups_of(kind) for each in self._served(group, kind)[:1])

    def _served(self, group: str, kind: str) -> tuple[str, ...]:
        """The API versions that work on this cluster, the best first."""
        if (group, kind) in self.catalog.own_kinds:
            versions = self.catalog.own_kinds[group, kind] or ()
        else:
            product = product_of(group)
            latest, oldest = self.releases.latest(product), self.releases.oldest(product)
            # Those go first that the releases still in common use have as well.
            common = oldest_maintained(self.releases.newest_flux) if product is FLUX else latest
            usual = versions_served(group, kind, min(latest, max(oldest, common)))
            versions = tuple(sorted(versions_served(group, kind, latest), key=lambda each: each not in usual))
        return tuple(f"{group}/{version}".removeprefix("/") for version in versions)


def _unserved(field: str, reason: Message, meant: Iterable[str], remark: Message | None = None) -> Violation:
    """`field` is `apiVersion` or `kind`, and `meant` are other values for it, the likeliest first."""
    remedies = tuple(Write((field,), each) for each in meant)
    return Violation((field,), ErrorType.NOT_FOUND, reason, "", Check.API, remark=remark, remedies=remedies)


def _by_age(rank: Rank) -> tuple[int, bool, bool, int]:
    """The order in which a kind's versions appear."""
    return rank.major, rank.is_stable, rank.is_beta, rank.minor


def is_misspelt(written: str, known: str) -> bool:
    """Names that differ in a capital or a digit are often siblings: `VMAgent` and `VLAgent`."""
    same_capitals = re.sub("[a-z]", "", written) == re.sub("[a-z]", "", known)
    return written.lower() == known.lower() or (len(known) > 5 and same_capitals and is_one_edit_apart(written, known))


def _is_garbled(group: str, known: str) -> bool:
    """It lost a part, as `rbac.k8s.io` has. Such a group could exist, so this is only a suspicion."""
    parts, whole = group.split("."), known.split(".")
    return parts[0] == whole[0] and (set(parts) < set(whole) or group == f"{known}.k8s.io")
