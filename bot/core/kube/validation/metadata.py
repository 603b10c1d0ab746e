"""The metadata of an object or a template, and the selectors that match its labels."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.schemas.structure import Sender
from bot.core.kube.schemas.traverse import dropped
from bot.core.kube.validation.forms import ANY_CASE_NAME, LABEL_VALUE, QUALIFIED_NAME
from bot.core.kube.validation.part import Part, Violations, formed, given, keys_and_size, required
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


def _annotations(annotations: Part) -> Violations:
    sizes = [(len((key.text + value.text).encode(errors="replace")), key) for key, value in annotations.entries()]
    yield from (each.about(Topic.METADATA) for each in keys_and_size(sizes, ANY_CASE_NAME, _MOST_ANNOTATION_BYTES))


def _bookkeeping(metadata: Part) -> Violations:
    yield from formed(QUALIFIED_NAME, *metadata["finalizers"], needed=True)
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
    yield from (each.about(Topic.LABEL) if key.text else each for each in formed(QUALIFIED_NAME, key, needed=needed))


def label_value(*values: Part) -> Violations:
    yield from (each.about(Topic.LABEL) for each in formed(LABEL_VALUE, *values))


def label_map(labels: Part) -> Violations:
    for key, value in labels.entries():
        yield from label_key(key)
        yield from label_value(value)


def label_selector(*selectors: Part) -> Violations:
    for selector in selectors:
        yield from label_map(selector["matchLabels"])
        for expression in selector["matchExpressions"]:
            yield from expression["operator"].one_of("In", "NotIn", "Exists", "DoesNotExist", needed=True)
            yield from requirement(expression)
            yield from label_value(*expression["values"])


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
    written = labels.value or ()
    pairs = selector["matchLabels"].entries()
    unmet = [(key.text, value) for key, value in pairs if key.text not in written or _differs(value, labels[key.text])]
    unmet += [(each["key"].text, part) for each in selector["matchExpressions"] if (part := _unmet_part(each, labels))]
    for key, demand in unmet:
        violation = demand.invalid("`selector` does not match template `labels`")
        yield replace(
            violation,
            topic=Topic.SELECTOR,
            flux_says=f"{dotted(labels.field)}: Invalid value: ...: {violation.detail}",
            rival=labels[key].field,
            lacks=None if key in written else labels.field,
        )


def _differs(wanted: Part, label: Part) -> bool:
    return None not in (wanted.text_or(""), label.text_or("")) and wanted.text != label.text


def _unmet_part(expression: Part, labels: Part) -> Part | None:
    """The key, operator or value to blame, if the labels do not meet the expression."""
    key, operator, values = expression["key"], expression["operator"], list(expression["values"])
    label = labels[key.text]
    if key.text not in (labels.value or ()):
        return key if key.text and operator.text in ("In", "Exists") else None
    if operator.text == "In":
        return values[0] if values and all(_differs(value, label) for value in values) else None
    is_excluded = operator.text == "NotIn" and any(value.text and value.text == label.text for value in values)
    return operator if is_excluded or operator.text == "DoesNotExist" else None
