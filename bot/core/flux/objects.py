"""Rendered objects, and the Flux Kustomizations that own them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, cast

from msgspec import Struct, field

from bot.core.flux.build.result import Built, Printed
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.source.location import Location
from bot.core.source.values import Data, Field, Unknown, leaves, mapping_at, text_at, value_at

FLUX_KUSTOMIZE = "kustomize.toolkit.fluxcd.io"
FLUX_SOURCES = "source.toolkit.fluxcd.io"

LINE = "\0line"
"""A step in a field that enters a string of many lines. The next step is the line, from 1."""

_Value = TypeVar("_Value")
_HASH = re.compile(r"-[bcdfghkmt2456789]{10}$")
HASH_IN_TEXT = re.compile(r"-[bcdfghkmt2456789]{10}\b")
"""The suffix of a generated name, wherever a text holds that name."""


class Reference(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def read(cls, data: Any, namespace: str) -> Reference:
        """From a `sourceRef` or the like, in an object of `namespace`."""
        return cls(shown(data, "kind"), shown(data, "namespace") or namespace, shown(data, "name"))

    def __str__(self) -> str:
        return "/".join(filter(None, self))


class Variable(Struct, frozen=True, eq=False):
    value: str | Unknown
    holder: Object | None
    """The ConfigMap or Secret that sets it. None if the Flux Kustomization does."""
    field: Field
    """Empty if only the settings file does."""

    @property
    def is_from_secret(self) -> bool:
        return self.holder is not None and self.holder.kind == "Secret"


class ExternalSource(Struct, frozen=True, eq=False):
    """A source that is not this repository, and was fetched."""

    source: Object | None
    """None for the fleet's repository, if no manifest defines its source."""
    revision: str
    may_catch_up: bool
    """The merge itself may publish other contents there, so what was fetched proves no error."""


class Kustomization(Struct, frozen=True, eq=False, dict=True, weakref=True):
    cluster: str
    namespace: str
    name: str
    spec: Data
    declaration: Object | Location | None
    """The rendered object; for a root that nothing renders, the text that names its path, if any does."""
    is_root: bool = False
    is_assumed: bool = False
    """It is a root that is not in Git, so its unseen spec may substitute variables and decrypt."""
    is_tentative: bool = False
    """Nothing shows how this directory is applied, so it may also get a namespace or patches."""
    external: ExternalSource | None = None
    built: Built | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)
    substitutes: bool | None = False
    """Flux skips substitution when there is no variable at all. None if there may or may not be one."""
    has_unseen_variables: bool = False

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace and self.name else self.namespace or self.name

    @property
    def source(self) -> Reference:
        return Reference.read(self.spec.get("sourceRef"), self.namespace)

    @property
    def is_suspended(self) -> bool:
        return self.spec.get("suspend") is True

    def lineage(self) -> Iterator[Kustomization]:
        """Itself, its parent, and so on up to the root."""
        yield self
        if isinstance(self.declaration, Object):
            yield from self.declaration.owner.lineage()


class _Derived(Generic[_Value]):
    """Like `cached_property`, but the first use of one works out all of them, and takes no lock."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, rendered: Object, _: object = None) -> _Value:
        (known := vars(rendered)).update(_derived(rendered))
        return cast(_Value, known[self._name])


class Object(Struct, frozen=True, eq=False, dict=True):
    data: Data
    """As Flux would apply it."""
    owner: Kustomization
    position: int
    """In its owner's build."""
    in_doubt: bool = False
    """A part of its build that preflux had to leave out may change it, so it proves no error."""

    @property
    def built(self) -> Built:
        assert self.owner.built
        return self.owner.built

    @property
    def printed(self) -> Printed:
        """The object before substitution."""
        return self.built.printed[self.position]

    api_version = _Derived[str]()
    group = _Derived[str]()
    kind = _Derived[str]()
    name = _Derived[str]()
    namespace = _Derived[str]()
    reference = _Derived[Reference]()
    is_applied = _Derived[bool]()

    @property
    def stable_name(self) -> str:
        """Without the hash of its contents that a generator adds."""
        return _HASH.sub("", self.name) if self.printed.generated_in else self.name

    @cached_property
    def id(self) -> str:
        return f"{self.group}/{self.kind}/{self.namespace}/{self.stable_name}"

    @property
    def title(self) -> Message:
        is_word = self.kind.isascii() and self.kind.isalpha()
        return msg("{} {}", Message((self.kind,)) if is_word else self.kind, self.stable_name)

    @property
    def is_flux_kustomization(self) -> bool:
        return self.kind == "Kustomization" and self.group == FLUX_KUSTOMIZE

    @property
    def is_local(self) -> bool:
        """It is applied to the cluster in which Flux runs, and not through a `kubeConfig` to another."""
        return not self.owner.spec.get("kubeConfig")

    @property
    def is_substituted(self) -> bool:
        values = label_and_annotation(self.printed.data, f"{FLUX_KUSTOMIZE}/substitute")
        return self.owner.substitutes is not False and "disabled" not in values

    def made_from(self) -> Iterator[Object]:
        """The objects from which a controller makes this one, at any depth. To change it, a fix edits one of them."""
        return iter(())

    def templates(self) -> Iterator[tuple[Field, str]]:
        """Each string and each key that had a `${` before substitution."""
        return iter(_templates_in(self.printed) if "${" in self.printed.text else ())

    def switch(self, name: str) -> set[str]:
        """The values of one of kustomize-controller's switches, which may be a label or an annotation."""
        return {value.lower() for value in label_and_annotation(self.data, f"{FLUX_KUSTOMIZE}/{name}")}


class MadeObject(Object, frozen=True, eq=False, kw_only=True):
    """A controller makes it from another object, so no file holds it. Its owner and position are its maker's."""

    maker: Object

    @property
    def printed(self) -> Printed:
        return Printed("", self.data, self.maker.printed.origin, "")

    @property
    def is_local(self) -> bool:
        return self.maker.is_local

    def made_from(self) -> Iterator[Object]:
        yield self.maker
        yield from self.maker.made_from()

    def source_of(self, field: Field) -> Field:
        """The field of the maker that a person would edit to change this one."""
        return ("metadata", "name")

    def set_by(self, field: Field) -> tuple[Object, Field]:
        """Where the value is set, which `source_of` may only copy."""
        return self.maker, self.source_of(field)


@once_for_each
def _templates_in(printed: Printed) -> list[tuple[Field, str]]:
    texts = ((place, text) for place, value in leaves(printed.data) for text in (place[-1], value))
    return [(place, text) for place, text in texts if isinstance(text, str) and "${" in text]


def once_for_equal_objects(make: Callable[[Object], _Value]) -> Callable[[Object], _Value]:
    """Shares a result among an object's copies in all clusters, in base and head. It may depend only on their data."""

    def get(rendered: Object) -> _Value:
        # One that a `kubeConfig` sends elsewhere has other keys, so it shares nothing.
        variants = _results_for(rendered.printed) if rendered.is_local else {}
        if (variant := (make, id(rendered.data))) not in variants:
            variants[variant] = rendered.data, make(rendered)  # keeping the data keeps its id from being reused
        return cast(_Value, variants[variant][1])

    return get


@once_for_each
def _results_for(_: Printed) -> dict[object, tuple[Data, object]]:
    return {}


@once_for_equal_objects
def _derived(rendered: Object) -> dict[str, object]:
    metadata, api_version = rendered.data.get("metadata"), shown(rendered.data, "apiVersion")
    reference = Reference(shown(rendered.data, "kind"), shown(metadata, "namespace"), shown(metadata, "name"))
    has_switch = FLUX_KUSTOMIZE in str(metadata)  # a quick test, as most objects have none
    is_off = has_switch and ("ignore" in rendered.switch("ssa") or "disabled" in rendered.switch("reconcile"))
    return {
        "api_version": api_version,
        "group": api_version.rpartition("/")[0],
        "kind": reference.kind,
        "namespace": reference.namespace,
        "name": reference.name,
        "reference": reference,
        "is_applied": not is_off,
    }


def label_and_annotation(data: Data, key: str) -> tuple[str, str]:
    return text_at(data, "metadata", "labels", key), text_at(data, "metadata", "annotations", key)


def shown(data: Any, *field: str | int) -> str:
    """The string at `field`, or what stands in place of an unknown one."""
    value = data.get(field[0]) if len(field) == 1 and isinstance(data, dict) else value_at(data, *field)  # for speed
    return value if isinstance(value, str) else value.written if isinstance(value, Unknown) else ""


def with_common_metadata(data: Data, spec: Data) -> Data:
    """A Flux Kustomization, a HelmRelease and a ResourceSet all put `spec.commonMetadata` on what they apply."""
    added = {
        place: mapping_at(data, "metadata", place) | common
        for place in ("labels", "annotations")
        if (common := mapping_at(spec, "commonMetadata", place))
    }
    return data | {"metadata": mapping_at(data, "metadata") | added} if added else data


def common_metadata_field(spec: Data, field: Field) -> Field | None:
    """Where `spec` sets the label or annotation that an object has at `field`, if it does."""
    is_set = field[:1] == ("metadata",) and len(field) == 3 and field[2] in mapping_at(spec, "commonMetadata", field[1])
    return ("spec", "commonMetadata", *field[1:]) if is_set else None
