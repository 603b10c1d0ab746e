"""A reason for which the API server would refuse an object, or for which a field of it would be dropped."""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.releases import Version
from bot.core.message import Message, msg
from bot.core.source.values import Field


class Check(Enum):
    """The check that a violation comes from."""

    API = auto()
    """The cluster serves the object's `apiVersion` and `kind`."""
    NAME = auto()
    """The object's name and namespace are well formed."""
    NAMESPACE = auto()
    """An object of a namespaced kind has a namespace."""
    SCHEMA = auto()
    """The object fits its kind's schema, CEL rules included."""
    BUILT_IN = auto()
    """The object passes the validation that is written into the API server, and that no schema shows."""


class Topic(Enum):
    """Divides the violations of `Check.BUILT_IN` among the rules that report them."""

    LABEL = auto()
    METADATA = auto()
    SELECTOR = auto()
    VOLUME = auto()
    SCHEDULE = auto()
    MISSING = auto()
    OTHER = auto()


class ErrorType(Enum):
    """The values are the server's words."""

    UNKNOWN_FIELD = "field not declared in schema"
    WRONG_TYPE = "must be of type"
    INVALID = "Invalid value"
    DUPLICATE = "Duplicate value"
    REQUIRED = "Required value"
    BROKEN_RULE = "failed rule"
    """A CEL rule, or a combination such as `oneOf`."""
    FORBIDDEN = "Forbidden"
    UNSUPPORTED = "Unsupported value"
    NOT_FOUND = "Not found"
    TOO_LONG = "Too long"


class Write(Struct, frozen=True):
    """Put `value` at `field`, which may be new."""

    field: Field
    value: str | int
    also: tuple[Field, ...] = ()
    """The fields that refer to this one, and must get the same value."""


class Rekey(Struct, frozen=True):
    """Rename the last key of `field`."""

    field: Field
    key: str


class Remove(Struct, frozen=True):
    field: Field


Remedy = Write | Rekey | Remove


class Violation(Struct, frozen=True):
    field: Field
    """What a person must edit. It may end in the name of a missing field. The server often names something above it."""
    type: ErrorType
    detail: Message
    """For a schema, it completes "must be ...", and never quotes the value, which may be secret."""
    flux_says: str
    """Empty where the field is dropped, or the schema is in doubt."""
    source: Check = Check.SCHEMA
    doubt: Message | None = None
    """Why the apply may succeed all the same. Without one, it fails for certain."""
    is_dropped: bool = False
    """Flux or the API server drops the field, and reports nothing. `doubt` says so."""
    remark: Message | None = None
    """What the cluster's release has to do with it, or why its CRD may differ from the schema."""
    may_be_new: bool = False
    """A release that is newer than preflux's schemas may accept it."""
    is_unchecked: bool = False
    """The schema is more likely out of date than the object is wrong."""
    allowed: tuple[str, ...] = ()
    """An enum's members, the fields that may stand where an unknown one does, or those that a broken rule names."""
    remedies: tuple[Remedy, ...] = ()
    """Alternatives, the best first."""
    advice: Message | None = None
    """What to do if there is no remedy."""

    # The rest is for `Check.BUILT_IN`.
    topic: Topic = Topic.OTHER
    is_about_key: bool = False
    lacks: Field | None = None
    """The field whose absence causes it. A misspelling or a live object may account for that."""
    rival: Field | None = None
    """The other field of a pair that disagree."""
    since: Version | None = None
    """The first Kubernetes that refuses it."""
    until: Version | None = None
    """The first Kubernetes that accepts it."""
    dropped_by: Version | None = None
    """The Kubernetes that has the field behind a feature gate that is off, and so drops it unread."""

    @property
    def certain(self) -> bool:
        return self.doubt is None

    def doubted(self, doubt: Message | None) -> Violation:
        return replace(self, doubt=doubt) if doubt else self

    def cured_by(self, *remedies: Remedy) -> Violation:
        return replace(self, remedies=remedies)

    def meaning(self, value: str | int | None) -> Violation:
        """With the value, or the key, that was probably meant."""
        if value is None or value == "":
            return self
        return self.cured_by(Rekey(self.field, str(value)) if self.is_about_key else Write(self.field, value))

    def misspelt_as(self, field: Field) -> Violation:
        """For a missing key, in a map where no schema would notice the misspelt one."""
        return replace(self, field=field, is_about_key=True, remedies=(Rekey(field, str(self.field[-1])),))

    def removable(self) -> Violation:
        return self.cured_by(*self.remedies, Remove(self.field))

    def about(self, topic: Topic) -> Violation:
        return replace(self, topic=topic)

    def dropped_in(self, minor: int) -> Violation:
        return replace(self, dropped_by=(1, minor))

    def allowed_from(self, minor: int, gate: str) -> Violation:
        """Before that Kubernetes, only with a feature gate."""
        return replace(self, until=(1, minor), doubt=msg("the feature gate {} allows it", gate))
