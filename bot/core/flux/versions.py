"""Weighs the evidence for a cluster's versions: what installs Flux, and the API versions that the cluster uses."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.entry.point import FLUX_SYSTEM, EntryPoint
from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.releases import (
    ANY,
    FLUX,
    KUBERNETES,
    Bound,
    Product,
    Range,
    Releases,
    Version,
    least_kubernetes,
    oldest_maintained,
    product_of,
)
from bot.core.kube.schemas.stock import shipped
from bot.core.kube.schemas.traverse import introduced
from bot.core.message import Message, msg
from bot.core.remote.versions import Version as SemanticVersion
from bot.core.remote.versions import parse_constraint, parse_full_version
from bot.core.settings.model import FILE_NAME, Stated
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import File, Tree, clamp, parent
from bot.core.source.values import Data, dotted, list_at, mapping_at, text_at

_COMPONENTS = "gotk-components.yaml"
_HEADER = re.compile(r"^# Flux [Vv]ersion: v?(\d\.\d{1,3}(?:\.\d{1,3})?)", re.MULTILINE)
_IMAGE = re.compile(r"kustomize-controller:v([01])\.(\d{1,3})\.")
_REMOTE_BASE = re.compile(
    r"/fluxcd/flux2(?:\.git)?/+(?:manifests/install/?\?ref=|releases/download/)v(\d\.\d{1,3}\.\d{1,3})"
)
_MINORS = 100
# The first minor release of Flux Operator 0 that can install each minor release of Flux 2.
_OPERATOR_FOR = {3: 1, 4: 10, 5: 15, 6: 21, 7: 30, 8: 42, 9: 53}
CERTAIN = inf
LIKELY = 2.5
"""An object or two that contradict such a clue are mistakes. More show that the clue is out of date."""
_RUNNING = 1_000_000
"""The weight of what already runs: more than that of any count of objects."""
_MOST_BEHIND = 5
"""Flux works on a Kubernetes that it no longer supports, and clusters do lag by up to this many minor releases."""


class Clue(Struct, frozen=True):
    """One piece of evidence for a cluster's version."""

    lower: Bound | None = None
    upper: Bound | None = None
    weight: float = CERTAIN
    """In objects. Of two clues that contradict each other, the heavier holds."""
    is_api: bool = False
    """It is the lifetime of an API version in use."""


class Installed(Struct, frozen=True):
    clues: tuple[Clue, ...] = ()
    patch: int | None = None
    """Of Flux's release, where one is pinned."""
    unlisted: File | None = None
    """The gotk-components.yaml that the clues are from, if no build reads it."""


def installed_flux(
    objects: Sequence[Object], instance: Data, entry: EntryPoint, tree: Tree, newest: Version
) -> Installed:
    """From the best evidence that there is. `instance` is the spec of the cluster's FluxInstance, if it has one."""
    if instance:  # the operator has taken over, whatever bootstrap left behind
        evidence = msg("the FluxInstance's {}", "distribution.version")
        # That is the default of the operator's chart.
        wanted = text_at(mapping_at(instance, "distribution") or {"version": "2.x"}, "version")
        if found := _matching(wanted, evidence, min(oldest_maintained(newest), _operator_limit(objects))):
            return found
    found = next(filter(None, _in_builds(objects, newest)), None)
    return found or (None if instance else _unlisted(entry, tree)) or Installed()


def manager_of(deployment: Data) -> Data:
    """A controller's own container. A patch may put a sidecar before it."""
    containers = list_at(deployment, "spec", "template", "spec", "containers")
    named = [each for each in containers if text_at(each, "name") == "manager"]
    return mapping_at(named or containers, 0)


def definitions_in(file: File) -> list[Data]:
    documents = (to_data(root.node) for root in roots_of(file))
    crds = (each for each in documents if text_at(each, "kind") == "CustomResourceDefinition")
    return [each for each in crds if text_at(each, "spec", "group").endswith(".fluxcd.io")]


def _in_builds(objects: Sequence[Object], newest: Version) -> Iterator[Installed | None]:
    layouts = {owner.built.layout for owner in {each.owner for each in objects} if owner.built}
    files = {path: file for layout in layouts for path, file in layout.files.items() if "gotk-components" in path}
    headers = [found[1] for path in sorted(files) if (found := _HEADER.search(files[path].text.chars))]
    for each in objects:
        is_controller = each.name == "kustomize-controller" and each.kind == "Deployment"
        # Its image is what really runs.
        if is_controller and (release := _release_of_image(text_at(manager_of(each.data), "image"))):
            pinned = next((header for header in headers if header.startswith(f"{release}.")), release)
            yield _matching(pinned, msg("the image of kustomize-controller"))
    for each in objects:
        if each.group == FLUX_SOURCES and _installs_flux(each, objects):
            wanted = text_at(each.data, "spec", "ref", "semver") or text_at(each.data, "spec", "ref", "tag")
            yield _matching(wanted, msg("the source that installs it"), oldest_maintained(newest))
    for base in sorted(step.obstacle.entry for layout in layouts for step in layout.steps if step.obstacle):
        if found := _REMOTE_BASE.search(base):
            yield _matching(found[1], msg("the remote base that installs it"))
    yield from (_matching(header, msg("{}", _COMPONENTS)) for header in headers)


def _installs_flux(source: Object, objects: Sequence[Object]) -> bool:
    url = text_at(source.data, "spec", "url").rstrip("/").removesuffix(".git")
    if not url.endswith("/fluxcd/flux2"):
        return url.endswith("/fluxcd/flux-manifests")
    # That repository also holds dashboards, which people pin on their own.
    return any(
        each.is_flux_kustomization
        and text_at(each.data, "spec", "sourceRef", "name") == source.name
        and clamp(text_at(each.data, "spec", "path")) == "manifests/install"
        for each in objects
    )


def _release_of_image(text: str) -> str | None:
    """kustomize-controller 1.N belongs to Flux 2.N."""
    found = _IMAGE.search(text)
    return f"{2 if found[1] == '1' else 0}.{found[2]}" if found else None


def _unlisted(entry: EntryPoint, tree: Tree) -> Installed | None:
    """Bootstrap installed this file. But Flux does not apply it, so the cluster may have been upgraded since."""
    beside_sync = [parent(entry.location.file.path)] if entry.location else []
    below = [f"{entry.directory}/{name}" for name in (entry.namespace, FLUX_SYSTEM, ".")]
    for directory in (*below, *beside_sync):
        if file := tree.files.get(clamp(f"{directory}/{_COMPONENTS}")):
            header = _HEADER.search(file.text.chars)
            if release := _release_of_image(file.text.chars) or (header and header[1]):
                major, minor = map(int, release.split(".")[:2])
                bound = Bound((major, minor), msg("a {} that no kustomization lists", _COMPONENTS))
                return Installed((Clue(lower=bound), Clue(upper=bound, weight=LIKELY)), unlisted=file)
    return None


def _matching(wanted: str, evidence: Message, likely: Version = FLUX.newest) -> Installed | None:
    """A range follows new releases, so it has `likely` reached that one, if it allows as much."""
    pinned = parse_full_version(wanted)
    releases = [pinned.numbers[:2]] if pinned else _releases_in(wanted)
    if not releases:
        return None
    first, last = (Bound(releases[end], evidence, is_stated=True) for end in (0, -1))
    if first == last:
        return Installed((Clue(first, last),), pinned.numbers[2] if pinned else None)
    reached = Bound(min(likely, last.version), msg("{} in {}", wanted, evidence))
    is_open = last.version == FLUX.release(_MINORS - 1)
    return Installed((Clue(first, None if is_open else last), Clue(lower=reached, weight=LIKELY)))


@lru_cache(maxsize=64)
def _releases_in(wanted: str) -> list[Version]:
    if not (constraint := parse_constraint(wanted)):
        return []
    patches = {0, 99, *map(int, re.findall(r"\.\d+\.(\d{1,3})", wanted)[:4])}

    def accepted(major: int) -> list[Version]:
        return [
            (major, minor)
            for minor in range(_MINORS)
            if any(constraint.accepts(SemanticVersion((major, minor, patch))) for patch in patches)
        ]

    return accepted(2) or accepted(0)


def _operator_limit(objects: Sequence[Object]) -> Version:
    """The newest Flux that the operator can install, where Git pins the operator."""
    for each in objects:
        spec = mapping_at(each.data, "spec")
        for source in (spec, mapping_at(spec, "chart", "spec")) if each.group.endswith(".fluxcd.io") else ():
            if (text_at(source, "url") or text_at(source, "chart")).rpartition("/")[2] != "flux-operator":
                continue
            wanted = text_at(source, "ref", "semver") or text_at(source, "ref", "tag") or text_at(source, "version")
            if operator := _releases_in(wanted):
                able = [minor for minor, least in _OPERATOR_FOR.items() if operator[-1] >= (0, least)]
                return FLUX.release(max(able, default=0))
    return FLUX.newest


Uses = Mapping[Product, Counter[Clue]]
"""What the API versions and fields that a cluster uses say of its releases. Each clue has its weight."""


def infer_releases(installed: Installed, stated: Stated, uses: Uses, base: Uses | None = None) -> Releases:
    """With the uses of a `base`, only what both use is evidence: a new object is no proof of its own API."""

    def in_use(product: Product) -> list[Clue]:
        if base is None:
            return [replace(clue, weight=weight) for clue, weight in uses[product].items()]
        return [replace(clue, weight=_RUNNING + base[product][clue]) for clue in uses[product] if clue in base[product]]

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
    return Releases(flux, kubernetes, stated.newest_flux, is_flux_in_settings=bool(stated.flux))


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


def uses_in(objects: Sequence[Object], installed: Installed) -> Uses:
    """Of the objects that the API server must serve. The root counts most, since nothing runs unless it does."""
    kinds: Counter[tuple[str, str]] = Counter()
    uses: Uses = defaultdict(Counter)
    paused = {owner for owner in {each.owner for each in objects} if any(it.is_suspended for it in owner.lineage())}
    for each in (each for each in objects if each.kind in shipped().get(each.group, ())):
        if each.is_applied and not (each.in_doubt or each.owner in paused):
            is_root = each.owner.is_root and each.is_flux_kustomization and each.name == each.owner.name
            kinds[each.api_version, each.kind] += _RUNNING if is_root else 1
            if installed.unlisted and product_of(each.group) is FLUX:
                uses[FLUX].update(dict.fromkeys(_of_fields(each), 1))
    for (api_version, kind), weight in sorted(kinds.items()):
        if clue := _of_kind(api_version, kind):
            uses[product_of(api_version.rpartition("/")[0])][clue] = weight
    return uses


@lru_cache(maxsize=1024)
def _of_kind(api_version: str, kind: str) -> Clue | None:
    group, _, version = api_version.rpartition("/")
    since, until = shipped()[group][kind].get(version, (ANY, None))
    evidence = msg("its use of {} of {}", kind, api_version)
    lower = Bound(since, evidence) if since > ANY else None
    upper = Bound(product_of(group).release(until[1] - 1), evidence) if until else None
    return Clue(lower, upper, is_api=True) if lower or upper else None


def _of_fields(rendered: Object) -> Iterator[Clue]:
    schema = Catalog.stock().schema(rendered.api_version, rendered.kind)
    for field, since, _ in introduced(schema.shape, rendered.data, FLUX) if schema else ():
        name = dotted(tuple(step for step in field if isinstance(step, str)))
        yield Clue(Bound(since, msg("its use of {} in {}", name, rendered.kind)), is_api=True)
