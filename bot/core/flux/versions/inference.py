"""Weighs the evidence for a cluster's versions: what installs Flux, and the API versions that the cluster uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.core.flux.objects import Object
from bot.core.flux.versions.installed import LIKELY, Clue, Installed
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.history import introduced
from bot.core.kube.schemas.lifetimes import shipped
from bot.core.kube.schemas.releases import (
    ANY,
    FLUX,
    KUBERNETES,
    Bound,
    Product,
    Range,
    Releases,
    least_kubernetes,
    product_of,
)
from bot.core.message import msg
from bot.core.settings.model import FILE_NAME, Stated
from bot.core.source.values import dotted

_RUNNING = 1_000_000
"""The weight of what already runs: more than that of any count of objects."""
_MOST_BEHIND = 5
"""Flux works on a Kubernetes that it no longer supports, and clusters do lag by up to this many minor releases."""


def infer_releases(
    installed: Installed, stated: Stated, objects: Sequence[Object], base: Sequence[Object] | None = None
) -> Releases:
    """With the objects of a `base`, only what both use is evidence: a new object is no proof of its own API."""

    def in_use(product: Product) -> list[Clue]:
        reads_fields = product is FLUX and installed.unlisted is not None
        uses = _uses(product, objects, reads_fields)
        if base is None:
            return [replace(clue, weight=weight) for clue, weight in uses.items()]
        earlier = _uses(product, base, reads_fields)
        return [replace(clue, weight=_RUNNING + earlier[clue]) for clue in uses if clue in earlier]

    flux, kubernetes = (
        Range.exactly(product, version, msg("{}", FILE_NAME))
        for product, version in ((FLUX, stated.flux), (KUBERNETES, stated.kubernetes))
    )
    is_shown = bool(stated.flux or installed.clues)
    if not flux.exact:
        flux = _weighed(FLUX, [*installed.clues, *in_use(FLUX)])
    if not kubernetes.exact:
        supported = least_kubernetes(flux.oldest)
        floor = Bound(KUBERNETES.release(supported[1] - _MOST_BEHIND), msg("its version of Flux"))
        from_flux = [Clue(floor, weight=LIKELY)] if is_shown else []
        kubernetes = _weighed(KUBERNETES, [*from_flux, *in_use(KUBERNETES)])
    return Releases(flux, kubernetes, stated.newest_flux)


def _weighed(product: Product, clues: Iterable[Clue]) -> Range:
    """Narrows the range by each clue, the heaviest first, unless that would leave no release. Clusters move forward,
    so of two that weigh the same, the one for the newer release holds.
    """
    found = Range(product)
    for clue in sorted(clues, key=lambda each: (each.weight, each.lower.version if each.lower else ANY), reverse=True):
        lower = max(filter(None, (found.lower, clue.lower)), key=lambda each: each.version, default=None)
        upper = found.upper if clue.is_api else _earlier(found.upper, clue.upper)
        removal = _earlier(found.removal, clue.upper) if clue.is_api else found.removal
        end = _earlier(upper, removal)
        if not (lower and end and end.version < lower.version):
            found = Range(product, lower, upper, removal)
    # An exact version needs no `removal`. Without it, clusters of one version are equal, and share validations.
    return replace(found, removal=None) if found.exact else found


def _earlier(one: Bound | None, other: Bound | None) -> Bound | None:
    return min(filter(None, (one, other)), key=lambda each: each.version, default=None)


def _uses(product: Product, objects: Sequence[Object], reads_fields: bool) -> Counter[Clue]:
    """Each clue, with its weight. Nothing runs unless the root does."""
    kinds: Counter[tuple[str, str]] = Counter()
    uses: Counter[Clue] = Counter()
    for each in objects:
        if product_of(each.group) is product and each.kind in shipped().get(each.group, ()) and _must_be_served(each):
            is_root = each.is_flux_kustomization and each.owner.is_root and each.name == each.owner.name
            kinds[each.api_version, each.kind] += _RUNNING if is_root else 1
            uses.update(dict.fromkeys(_of_fields(each), 1) if reads_fields else ())
    for (api_version, kind), weight in sorted(kinds.items()):
        group, _, version = api_version.rpartition("/")
        since, until = shipped()[group][kind].get(version, (ANY, None))
        evidence = msg("its use of {} of {}", kind, api_version)
        lower = Bound(since, evidence) if since > ANY else None
        upper = Bound(product.release(until[1] - 1), evidence) if until else None
        if lower or upper:
            uses[Clue(lower, upper, is_api=True)] = weight
    return uses


def _must_be_served(rendered: Object) -> bool:
    is_suspended = any(owner.is_suspended for owner in rendered.owner.lineage())
    return rendered.is_applied and not rendered.in_doubt and not is_suspended


def _of_fields(rendered: Object) -> Iterator[Clue]:
    schema = Catalog.stock().schema(rendered.api_version, rendered.kind)
    for field, since, _ in introduced(schema.shape, rendered.data, FLUX) if schema else ():
        name = dotted(tuple(step for step in field if isinstance(step, str)))
        yield Clue(Bound(since, msg("its use of {} in {}", name, rendered.kind)), is_api=True)
