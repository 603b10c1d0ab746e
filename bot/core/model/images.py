"""The images that objects name, which of them a change brings, and what their registries say of those."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from bot.core.flux.objects import Object, shown
from bot.core.kube.image_name import ImageName, parse_image
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange
from bot.core.model.pods import POD_TEMPLATES
from bot.core.model.side import Side
from bot.core.remote.results import AbsentImage, Image, Unavailable
from bot.core.source.values import Data, Field, Unknown, leaves, list_at, mapping_at, text_at, value_at, values_at

_TEMPLATES = POD_TEMPLATES | {("keda.sh", "ScaledJob"): ("spec", "jobTargetRef", "template")}
_ENVOY = ("envoyDeployment", "envoyDaemonSet")
_OF_OPERATORS: dict[tuple[str, str], tuple[str, ...]] = {
    ("dragonflydb.io", "Dragonfly"): ("spec.image",),
    ("gateway.envoyproxy.io", "EnvoyProxy"): tuple(f"spec.provider.kubernetes.{it}.container.image" for it in _ENVOY),
    ("k8s.keycloak.org", "Keycloak"): ("spec.image",),
    ("k8s.mariadb.com", "MariaDB"): ("spec.image",),
    ("opentelemetry.io", "OpenTelemetryCollector"): ("spec.image",),
    ("postgresql.cnpg.io", "Cluster"): ("spec.imageName",),
    ("postgresql.cnpg.io", "ClusterImageCatalog"): ("spec.images[].image",),
    ("postgresql.cnpg.io", "ImageCatalog"): ("spec.images[].image",),
    **{("monitoring.coreos.com", kind): ("spec.image",) for kind in ("Alertmanager", "Prometheus", "ThanosRuler")},
    **{("pkg.crossplane.io", kind): ("spec.package",) for kind in ("Configuration", "Function", "Provider")},
}
"""The fields that an operator pulls as they are written, if they name a registry and a version."""
_PULL_NOTHING = (".k8s.io", "fluxcd.io", "fluxcd.controlplane.io", "kyverno.io", "gatekeeper.sh", "crossplane.io")
"""The ends of groups whose objects only hold patterns, templates or a chart's values."""
_FILLED_BY_OPENSHIFT = {"image.openshift.io/triggers", "alpha.image.policy.openshift.io/resolve-names"}
_FILLED_BY_ISTIO = "auto"
_NODE_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


class ImageUse(Struct, frozen=True, eq=False):
    """One field that names an image."""

    holder: Object
    field: Field
    text: str
    """As rendered, or what stands in place of an unknown value."""
    key: str
    """It tells the holder's images apart, and holds no position."""
    pod: Field | None = None
    """The pod's spec, if the image is a container's."""
    is_surely_pulled: bool = True
    """A field of an unfamiliar kind may as well say where to push."""

    @property
    def name(self) -> ImageName | Message | None:
        """A message says why it is no name. None if it is not known."""
        return None if isinstance(value_at(self.holder.data, *self.field), Unknown) else parse_image(self.text)

    @property
    def title(self) -> Message:
        return self.holder.title if self.pod is None else msg("container {} of {}", self.key, self.holder.title)

    @property
    def spec(self) -> Data:
        return {} if self.pod is None else mapping_at(self.holder.data, *self.pod)

    @property
    def is_pulled(self) -> bool:
        policies = (value_at(self.holder.data, *self.field[:-1], key) for key in ("imagePullPolicy", "pullPolicy"))
        return "Never" not in policies

    @property
    def system(self) -> str:
        selected = text_at(self.spec, "nodeSelector", "kubernetes.io/os")
        return text_at(self.spec, "os", "name") or selected or "linux"

    @property
    def architectures(self) -> frozenset[str]:
        """Those that the pod is bound to. Empty if it may run on any."""
        keys = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
        if selected := {text_at(self.spec, "nodeSelector", key) for key in keys} - {""}:
            return frozenset(selected)
        terms = [
            [
                value
                for each in list_at(term, "matchExpressions")
                if text_at(each, "key") in keys and text_at(each, "operator") == "In"
                for value in list_at(each, "values")
            ]
            for term in list_at(self.spec, *_NODE_AFFINITY)
        ]
        is_bound = all(term and all(map(text_at, term)) for term in terms)
        return frozenset(value for term in terms for value in term) if is_bound else frozenset()

    def security(self, key: str) -> tuple[Field, Any]:
        """A setting of the container's `securityContext`, or else of the pod's."""
        own = (*self.field[:-1], "securityContext", key)
        field = own if value_at(self.holder.data, *own) is not None else (*(self.pod or ()), "securityContext", key)
        return field, None if self.pod is None else value_at(self.holder.data, *field)

    @property
    def forbids_root(self) -> bool:
        return self.security("runAsNonRoot")[1] is True and self.system == "linux"

    @property
    def relies_on_user(self) -> bool:
        """The kubelet starts the container only if the image's own user is a number other than 0."""
        return self.forbids_root and self.security("runAsUser")[1] is None


class Pull(Struct, frozen=True, eq=False):
    """An image that a change brings, or asks more of. The analysis fills in what its registry says."""

    use: ImageUse
    earlier: ImageUse | None
    """The same field in the base."""
    change: ClusterChange
    is_newly_named: bool
    unseen_because: Message | None = None
    """Why the base may have had it too."""
    our_urls: tuple[str, ...] = ()
    found: Image | AbsentImage | Unavailable | None = None
    found_earlier: Image | AbsentImage | Unavailable | None = None
    """Of the base's image, where that matters."""
    digest_of_tag: str = ""
    """Where the digest is absent: the one that the tag beside it has."""
    platforms: tuple[str, ...] = ()
    """As `os/architecture`. Empty if they were not read."""
    lost_platforms: tuple[str, ...] = ()
    """Those that the pod may run on, that the base's image has, and that this one lacks."""
    users: tuple[str, ...] = ()
    """Under `runAsNonRoot`, the image's user on the platforms that the pod may run on, up to the first that passes."""
    earlier_users: tuple[str, ...] | None = ()
    """The same of the base's image. None if it was under `runAsNonRoot` too, and could not be read."""
    unread: Unavailable | None = None
    """Why the platforms or the user were not read, although the image exists."""

    @property
    def name(self) -> ImageName:
        """For one that its registry has answered for."""
        name = self.use.name
        assert isinstance(name, ImageName)
        return name


def images_of(holder: Object) -> list[ImageUse]:
    """Without the placeholders that a webhook replaces."""
    kind = holder.group, holder.kind
    if kind in _OF_OPERATORS:
        found = ((path, *each) for path in _OF_OPERATORS[kind] for each in values_at(holder.data, path))
        return [ImageUse(holder, field, shown(value), path) for path, field, value in found if _is_whole(shown(value))]
    if kind not in _TEMPLATES or not holder.is_applied:
        return []
    data, pod = holder.data, (*_TEMPLATES[kind], "spec")
    if any(_FILLED_BY_OPENSHIFT & mapping_at(data, *at, "metadata", "annotations").keys() for at in ((), pod[:-1])):
        return []
    uses = []
    for key, inside in (("containers", ()), ("initContainers", ()), ("volumes", ("reference",))):
        for position, item in enumerate(list_at(data, *pod, key)):
            field, text = (*pod, key, position, "image", *inside), shown(item, "image", *inside)
            if text and text != _FILLED_BY_ISTIO and (not inside or isinstance(value_at(item, "image"), dict)):
                uses.append(ImageUse(holder, field, text, shown(item, "name"), None if inside else pod))
    return uses


def _all_images_of(holder: Object) -> list[ImageUse]:
    """Also what looks like an image in a custom resource of any other kind."""
    if (holder.group, holder.kind) in _TEMPLATES:
        return images_of(holder)
    uses = {each.field: each for each in images_of(holder)}
    if "." in holder.group and not holder.group.endswith(_PULL_NOTHING) and holder.is_applied:
        for field, text in leaves(holder.data.get("spec")):
            if field[-1:] == ("image",) and isinstance(text, str) and isinstance(parse_image(text), ImageName):
                field, is_container = ("spec", *field), field[-3:-2] in (("containers",), ("initContainers",))
                steps = (*(it for it in field if isinstance(it, str)), text_at(holder.data, *field[:-1], "name"))
                if is_container or _is_whole(text):
                    uses.setdefault(field, ImageUse(holder, field, text, ".".join(steps), None, is_container))
    return list(uses.values())


def _is_whole(text: str) -> bool:
    """An operator may have a default registry, and a field of its own for the version."""
    registry, _, rest = text.partition("/")
    return bool(set(registry) & set(".:")) and ":" in rest


@once_for_each
def images_by_name(side: Side) -> dict[object, list[ImageUse]]:
    return grouped((use for each in side.cluster.objects_with_charts() for use in _all_images_of(each)), _identity)


def _identity(use: ImageUse) -> object:
    return name if isinstance(name := use.name, ImageName) else use.text


def new_pulls(change: ClusterChange) -> Iterator[Pull]:
    """An image that the cluster had before counts only under a new `runAsNonRoot`, or on other nodes."""
    for pair in change.objects:
        uses = _all_images_of(pair.new) if pair.new and not pair.new.in_doubt else []
        before = {each.key: each for each in _all_images_of(pair.old)} if uses and pair.old else {}
        for use in uses:
            earlier = before.get(use.key)
            if isinstance(use.name, Message) or not use.is_pulled or (earlier and _covers(earlier, use)):
                continue
            same = images_by_name(change.before).get(_identity(use), [])
            if not any(_covers(each, use) for each in same):
                yield Pull(use, earlier, change, not same, pair.unseen_because)


def _covers(old: ImageUse, new: ImageUse) -> bool:
    is_as_strict = old.relies_on_user or not new.relies_on_user
    return _identity(old) == _identity(new) and is_as_strict and new.architectures in (frozenset(), old.architectures)


def is_root(user: str) -> bool:
    """Whether `runAsNonRoot` refuses an image's `User`. The kubelet cannot tell what number a name stands for."""
    number = user.partition(":")[0].removeprefix("+")
    return not (number.isascii() and number.isdigit() and number.strip("0"))
