"""The metadata of an object or a template, and the selectors that match its labels."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from bot.core.kube.schemas.fit import Sender
from bot.core.kube.schemas.walk import dropped
from bot.core.kube.validation.basics import formed, one_of, required
from bot.core.kube.validation.forms import ANY_CASE_NAME, LABEL_VALUE, QUALIFIED_NAME
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import Check, ErrorType, Topic, Violation
from bot.core.message import msg
from bot.core.source.values import dotted

_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_MOST_ANNOTATION_BYTES = 262144


def object_metadata(metadata: Part) -> Violations:
    # Flux drops all labels if one is not a string, so the server never sees the others.
    if not non_strings(metadata["labels"]):
        yield from label_map(metadata["labels"])
    yield from (each.about(Topic.METADATA) for each in _bookkeeping(metadata))
    if not non_strings(metadata["annotations"]):
        yield from _annotations(metadata["annotations"])


def non_string_metadata(metadata: Part, sender: Sender) -> Violations:
    """Labels and annotations that are not strings, for a kind that has no schema to say so."""
    for holder, topic in (("labels", Topic.LABEL), ("annotations", Topic.METADATA)):
        for value in non_strings(metadata[holder]):
            says = f".{dotted(value.field)}: expected string"
            found = Violation(value.field, ErrorType.WRONG_TYPE, msg("a string"), says, Check.BUILT_IN, topic=topic)
            yield dropped(found) if holder == "labels" or sender.adds_annotations else found


def finalizers_of_core_kind(metadata: Part) -> Violations:
    for name in metadata["finalizers"]:
        if QUALIFIED_NAME.fits(name.text) and "/" not in name.text and name.text not in _STANDARD_FINALIZERS:
            violation = name.invalid("name is neither a standard finalizer name nor is it fully qualified")
            yield violation.about(Topic.METADATA)


def template_metadata(metadata: Part) -> Violations:
    yield from label_map(metadata["labels"])
    yield from _annotations(metadata["annotations"])


def non_strings(texts: Part) -> list[Part]:
    return [value for _, value in texts.entries() if value.is_present and not isinstance(value.value, str)]


def _size_of(texts: Iterable[Part]) -> int:
    return sum(len(part.text.encode(errors="replace")) for part in texts)


def _annotations(annotations: Part) -> Violations:
    entries = list(annotations.entries())
    for key, _ in entries:
        yield from (each.about(Topic.METADATA) for each in formed(key, ANY_CASE_NAME))
    if sum(map(_size_of, entries)) > _MOST_ANNOTATION_BYTES:
        largest, _ = max(entries, key=_size_of)
        violation = largest.refused(ErrorType.TOO_LONG, "may not be more than {} bytes", _MOST_ANNOTATION_BYTES)
        yield violation.about(Topic.METADATA)


def _bookkeeping(metadata: Part) -> Violations:
    for finalizer in metadata["finalizers"]:
        yield from formed(finalizer, QUALIFIED_NAME, needed=True)
    for owner in metadata["ownerReferences"]:
        yield from required(owner["apiVersion"], owner["kind"], owner["name"], owner["uid"])
    if (managed := metadata["managedFields"]).is_filled:
        violation = managed.forbidden("the server keeps this record itself").removable()
        yield replace(violation, flux_says="metadata.managedFields must be nil")
    if (uid := metadata["uid"]).text:
        violation = uid.forbidden("it ties the manifest to one object of one cluster").removable()
        doubt = msg("it applies only while the object that it was copied from exists")
        yield replace(violation, flux_says="uid mismatch", doubt=doubt)
    if (version := metadata["resourceVersion"]).text.strip("0"):
        violation = version.forbidden("it ties the manifest to one revision of the object").removable()
        doubt = msg("the server ignores it when it creates the object, and refuses it from then on")
        yield replace(violation, flux_says="the object has been modified", doubt=doubt)


def label_key(key: Part, *, needed: bool = False) -> Violations:
    yield from (each.about(Topic.LABEL) if key.text else each for each in formed(key, QUALIFIED_NAME, needed=needed))


def label_value(value: Part) -> Violations:
    yield from (each.about(Topic.LABEL) for each in formed(value, LABEL_VALUE))


def label_map(labels: Part) -> Violations:
    for key, value in labels.entries():
        yield from label_key(key)
        yield from label_value(value)


def label_selector(selector: Part) -> Violations:
    yield from label_map(selector["matchLabels"])
    for expression in selector["matchExpressions"]:
        yield from one_of(expression["operator"], "In", "NotIn", "Exists", "DoesNotExist", needed=True)
        yield from requirement(expression)
        for value in expression["values"]:
            yield from label_value(value)


def requirement(expression: Part) -> Violations:
    operator, values = expression["operator"], expression["values"]
    yield from label_key(expression["key"], needed=True)
    if operator.text in ("In", "NotIn") and values.is_empty:
        yield given(operator, values.missing("must be specified when `operator` is 'In' or 'NotIn'"))
    if operator.text in ("Exists", "DoesNotExist") and values.is_filled:
        yield given(operator, values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'"))


def selects_template(selector: Part, labels: Part) -> Violations:
    """A label or a selector that is itself refused is the one cause."""
    if not labels.shows_all_keys or any(label_selector(selector)) or any(label_map(labels)):
        return
    unmet = [
        (key.text, value)
        for key, value in selector["matchLabels"].entries()
        if key.text not in (labels.value or ()) or _differs(value, labels[key.text])
    ]
    unmet += [
        (each["key"].text, _culprit(each, labels)) for each in selector["matchExpressions"] if _fails(each, labels)
    ]
    for key, demand in unmet:
        violation = demand.invalid("`selector` does not match template `labels`")
        yield replace(
            violation,
            topic=Topic.SELECTOR,
            flux_says=f"{dotted(labels.field)}: Invalid value: ...: {violation.detail}",
            rival=labels[key].field,
            lacks=None if key in (labels.value or ()) else labels.field,
        )


def _differs(wanted: Part, label: Part) -> bool:
    return None not in (wanted.text_or(""), label.text_or("")) and wanted.text != label.text


def _culprit(expression: Part, labels: Part) -> Part:
    if expression["key"].text not in (labels.value or ()):
        return expression["key"]
    return next(iter(expression["values"])) if expression["operator"].text == "In" else expression["operator"]


def _fails(expression: Part, labels: Part) -> bool:
    key, operator, values = expression["key"].text, expression["operator"].text, list(expression["values"])
    if not key:
        return False
    if key not in (labels.value or ()):
        return operator in ("In", "Exists")
    if operator == "In":
        return bool(values) and all(_differs(value, labels[key]) for value in values)
    if operator == "NotIn":
        return any(value.text and value.text == labels[key].text for value in values)
    return operator == "DoesNotExist"
