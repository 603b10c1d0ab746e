"""Whether a cluster serves an API version of a kind, and if not, what was probably meant."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from bot.core.prose import Prose, listing, say
from bot.core.schemas.catalog import Catalog
from bot.core.schemas.lifetimes import may_be_preview, shipped, versions_served
from bot.core.schemas.releases import FLUX, KUBERNETES, Product, Releases, product_of
from bot.core.schemas.spelling import is_one_slip, nearest

_FIRST_FULLY_KNOWN = {FLUX: (2, 0), KUBERNETES: (1, 25)}


class Unserved(Struct, frozen=True):
    field: str
    """`apiVersion` or `kind`."""
    reason: Prose
    certain: bool = True
    meant: tuple[str, ...] = ()
    """Other values for the field, the likeliest first."""
    remark: Prose | None = None


class Apis(Struct, frozen=True):
    catalog: Catalog
    releases: Releases

    def unserved(self, api_version: str, kind: str) -> Unserved | None:
        """None also where a CRD that is not in the repository may serve it."""
        group, _, version = api_version.rpartition("/")
        if (group, kind) in self.catalog.own_kinds:
            found = self._own_version(group, version, kind)
        elif kind in shipped().get(group, ()):
            found = self._shipped_version(api_version, kind)
        else:
            return self._unknown_kind(api_version, kind) if group in shipped() else self._stranger(group, kind)
        if found and may_be_preview(group, version, kind):
            remark = say("no release of Flux has this version; only a preview of its controller could serve it")
            return replace(found, certain=False, meant=(), remark=remark)
        return found

    def _own_version(self, group: str, version: str, kind: str) -> Unserved | None:
        served = self.catalog.own_kinds[group, kind]
        if served is None or version in served:
            return None
        reason = say("the CRD of {} in this cluster serves {}, not {}", kind, listing(served), version)
        return Unserved("apiVersion", reason, meant=self._served(group, kind))

    def _shipped_version(self, api_version: str, kind: str) -> Unserved | None:
        group, _, version = api_version.rpartition("/")
        product, meant = product_of(group), self._served(group, kind) or self._elsewhere(kind)
        stated, oldest = self.releases.stated(product), self.releases.oldest(product)
        lifetime = shipped()[group][kind].get(version)
        if lifetime is None:
            is_forgotten = oldest < _FIRST_FULLY_KNOWN[product] and ("alpha" in version or "beta" in version)
            reason = say("{} has no version {}", kind, version)
            return self._unless_new(Unserved("apiVersion", reason, not is_forgotten, meant), product)
        remark = say(
            "this cluster runs {}" if stated else "this cluster is taken to run {} or later", product.named(oldest)
        )
        if stated and stated < lifetime.since:
            reason = say("{} of {} came with {}", kind, api_version, product.named(lifetime.since))
            return Unserved("apiVersion", reason, True, meant, remark)
        if lifetime.until and lifetime.until <= (stated or product.newest):
            reason = say("{} of {} was removed in {}", kind, api_version, product.named(lifetime.until))
            return Unserved("apiVersion", reason, lifetime.until <= oldest, meant, remark)
        return None

    def _unknown_kind(self, api_version: str, kind: str) -> Unserved:
        """In a group of Kubernetes or Flux, which nobody else adds to."""
        group, reason = api_version.rpartition("/")[0], say("{} has no kind {}", api_version, kind)
        if elsewhere := self._elsewhere(kind):
            return Unserved("apiVersion", reason, meant=elsewhere)
        near = nearest(kind, shipped()[group])
        found = Unserved("kind", reason, meant=tuple(near[:2]))
        return found if near and _is_misspelt_kind(kind, near[0]) else self._unless_new(found, product_of(group))

    def _stranger(self, group: str, kind: str) -> Unserved | None:
        """A chart may define nearly any group and kind, so only a slip for a known one is a fault."""
        if "." not in group:  # a CRD's group must have one
            return Unserved("apiVersion", say("there is no API group {}", group), meant=self._elsewhere(kind))
        for own_group, own_kind in self.catalog.own_kinds:
            if own_group == group and _is_misspelt_kind(kind, own_kind):
                return Unserved("kind", say("the CRDs of {} have no kind {}", group, kind), meant=(own_kind,))
        for known in self._groups_of(kind):
            is_slip = is_one_slip(group, known) or group.lower() == known
            if known not in shipped():
                # Some operators have a group for each service, such as `ecs.` and `eks.`, with the same kinds.
                is_slip = is_slip and group.lower().partition(".")[0] == known.partition(".")[0]
            elif product_of(known) is FLUX:
                is_slip = is_slip or group.endswith(".toolkit.fluxcd.io")
            if is_slip or (known in shipped() and _is_garbled(group, known)):
                reason = say("the group of {} is {}, not {}", kind, known, group)
                return Unserved("apiVersion", reason, is_slip, self._served(known, kind))
        return None

    def _unless_new(self, found: Unserved, product: Product) -> Unserved:
        if not self.releases.is_ahead(product):
            return found
        remark = say("this cluster is newer than {}, where preflux's schemas end", product.named(product.newest))
        return replace(found, certain=False, meant=(), remark=remark)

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
            versions = tuple(versions_served(group, kind, self.releases))
        return tuple(f"{group}/{version}".removeprefix("/") for version in versions)


def _is_misspelt_kind(written: str, known: str) -> bool:
    """Kinds that differ in a capital or a digit are often siblings: `VMAgent` and `VLAgent`."""
    same_capitals = re.sub("[a-z]", "", written) == re.sub("[a-z]", "", known)
    return written.lower() == known.lower() or (len(known) > 5 and same_capitals and is_one_slip(written, known))


def _is_garbled(group: str, known: str) -> bool:
    """It lost a part, as `rbac.k8s.io` has. Such a group could exist, so this is only a suspicion."""
    parts, whole = group.split("."), known.split(".")
    return parts[0] == whole[0] and (set(parts) < set(whole) or group == f"{known}.k8s.io")
