"""The references that Flux's controllers and the API server follow, by the fields that hold them."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, Object, Reference
from bot.core.model.flux_objects import is_release
from bot.core.source.values import Field, list_at, mapping_at, text_at, value_at

FLUX_IMAGES = "image.toolkit.fluxcd.io"
FLUX_NOTIFICATIONS = "notification.toolkit.fluxcd.io"
FLUX_EXTENSIONS = "source.extensions.fluxcd.io"

SOURCE_KINDS = ("GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket", "ExternalArtifact")
DEPENDENT_KINDS = ("Kustomization", "HelmRelease")
DATA_KINDS = ("ConfigMap", "Secret")


class Role(Enum):
    """What is referred to. It decides how likely that is to be made outside Git, and what its absence does."""

    SOURCE = auto()
    DEPENDENCY = auto()
    DATA = auto()
    CREDENTIAL = auto()
    NOTICE = auto()
    """Without it, only a notification is lost."""
    NAMESPACE = auto()


class Slot(Struct, frozen=True):
    path: str
    """Dotted, below `spec`. It leads to one reference or to a list of them."""
    role: Role
    kinds: tuple[str, ...]
    """If there is only one, the reference need not state it."""
    flux_says: str = '{kind} "{name}" not found'
    crosses_namespaces: bool = False


class Link(Struct, frozen=True):
    by: Object
    field: Field
    """Of the name."""
    slot: Slot
    target: Reference

    def beside(self, key: str) -> Field:
        return (*self.field[:-1], key)

    @property
    def flux_says(self) -> str:
        return self.slot.flux_says.format(**self.target._asdict())


_NO_SOURCE = '{kind}.source.toolkit.fluxcd.io "{name}" not found'
_ARTIFACTS = ("GitRepository", "OCIRepository", "Bucket", "ExternalArtifact")
_CHARTS = ("HelmRepository", "GitRepository", "Bucket")
_WATCHED = (*SOURCE_KINDS, *DEPENDENT_KINDS, "ImageRepository", "ImagePolicy", "ImageUpdateAutomation")


def _secret(path: str) -> Slot:
    return Slot(path, Role.CREDENTIAL, ("Secret",), 'secrets "{name}" not found')


def _source(path: str, *kinds: str) -> Slot:
    return Slot(path, Role.SOURCE, kinds, _NO_SOURCE, crosses_namespaces=True)


_SLOTS: dict[tuple[str, str], tuple[Slot, ...]] = {
    (FLUX_KUSTOMIZE, "Kustomization"): (
        _source("sourceRef", *_ARTIFACTS),
        Slot("dependsOn", Role.DEPENDENCY, ("Kustomization",), "dependency '{namespace}/{name}' not found", True),
        Slot("postBuild.substituteFrom", Role.DATA, DATA_KINDS, "substitute from '{kind}/{name}' error: not found"),
        _secret("decryption.secretRef"),
        _secret("kubeConfig.secretRef"),
    ),
    (FLUX_HELM, "HelmRelease"): (
        _source("chart.spec.sourceRef", *_CHARTS),
        _secret("chart.spec.secretRef"),
        _source("chartRef", "OCIRepository", "HelmChart", "ExternalArtifact"),
        Slot("dependsOn", Role.DEPENDENCY, ("HelmRelease",), "unable to get '{namespace}/{name}' dependency", True),
        Slot(
            "valuesFrom", Role.DATA, DATA_KINDS, "could not resolve {kind} chart values reference '{namespace}/{name}'"
        ),
        _secret("kubeConfig.secretRef"),
    ),
    (FLUX_SOURCES, "GitRepository"): (_secret("secretRef"),),
    (FLUX_SOURCES, "OCIRepository"): (_secret("secretRef"),),
    (FLUX_SOURCES, "HelmRepository"): (_secret("secretRef"),),
    (FLUX_SOURCES, "Bucket"): (_secret("secretRef"),),
    (FLUX_SOURCES, "HelmChart"): (Slot("sourceRef", Role.SOURCE, _CHARTS, _NO_SOURCE),),
    (FLUX_EXTENSIONS, "ArtifactGenerator"): (_source("sources", *SOURCE_KINDS),),
    (FLUX_IMAGES, "ImageRepository"): (_secret("secretRef"),),
    (FLUX_IMAGES, "ImagePolicy"): (
        Slot("imageRepositoryRef", Role.SOURCE, ("ImageRepository",), crosses_namespaces=True),
    ),
    (FLUX_IMAGES, "ImageUpdateAutomation"): (_source("sourceRef", "GitRepository"),),
    (FLUX_NOTIFICATIONS, "Alert"): (
        Slot("providerRef", Role.NOTICE, ("Provider",), ""),
        Slot("eventSources", Role.NOTICE, _WATCHED, "", crosses_namespaces=True),
    ),
    (FLUX_NOTIFICATIONS, "Provider"): (Slot("secretRef", Role.NOTICE, ("Secret",), ""),),
    (FLUX_NOTIFICATIONS, "Receiver"): (
        Slot("resources", Role.NOTICE, _WATCHED, "", crosses_namespaces=True),
        _secret("secretRef"),
    ),
}
_HOME = Slot("", Role.NAMESPACE, ("Namespace",), 'namespaces "{name}" not found')
_KEYS = {"apiVersion", "kind", "name", "namespace", "optional", "key", "valuesKey", "targetPath", "literal"}
_KEYS |= {"alias", "readyExpr", "matchLabels", "filter"}
_SLIPPED_KEYS = {"namespace", "optional", "valuesKey"}


def links_from(rendered: Object) -> Iterator[Link]:
    """Those that must lead somewhere, and whose target is known for sure."""
    for slot in _SLOTS.get((rendered.group, rendered.kind), ()):
        field: Field = ("spec", *slot.path.split("."))
        # A key that slipped out of the reference, or is misspelt in it, is the schema check's finding.
        if _SLIPPED_KEYS & mapping_at(rendered.data, *field[:-1]).keys():
            continue
        for entry in [(*field, position) for position in range(len(list_at(rendered.data, *field)))] or [field]:
            if target := _target(rendered, entry, slot):
                yield Link(rendered, (*entry, "name"), slot, target)


def namespace_links_from(rendered: Object) -> Iterator[Link]:
    """For an object of a namespaced kind."""
    fields: list[Field] = [("metadata", "namespace")]
    if is_release(rendered) and not value_at(rendered.data, "spec", "kubeConfig"):
        fields += [] if creates_namespace(rendered) else [("spec", "targetNamespace")]
        fields += [("spec", "storageNamespace")]
    for field in fields:
        if _is_settled(name := text_at(rendered.data, *field)):
            yield Link(rendered, field, _HOME, Reference("Namespace", "", name))


def creates_namespace(release: Object) -> bool:
    return bool(value_at(release.data, "spec", "install", "createNamespace"))


def _target(rendered: Object, entry: Field, slot: Slot) -> Reference | None:
    written = mapping_at(rendered.data, *entry)
    if not written or written.keys() - _KEYS or written.get("optional"):
        return None
    if "namespace" in written and not slot.crosses_namespaces:
        return None
    kind = written.get("kind", slot.kinds[0] if len(slot.kinds) == 1 else "")
    own = text_at(rendered.data, "metadata", "namespace")
    target = Reference(kind, written.get("namespace") or own, text_at(written, "name"))
    return target if kind in slot.kinds and all(map(_is_settled, (own, *target))) else None


def _is_settled(name: object) -> bool:
    """Not unknown, no wildcard, and not what an unset or unsubstituted variable leaves."""
    return isinstance(name, str) and name[:1].isalnum() and name[-1:].isalnum() and "$" not in name
