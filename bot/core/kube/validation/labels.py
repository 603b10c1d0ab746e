"""Labels, and the selectors that match them."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.validation.basics import formed, one_of
from bot.core.kube.validation.forms import LABEL_VALUE, QUALIFIED_NAME
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import Topic
from bot.core.source.values import dotted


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
        refusal = demand.invalid("`selector` does not match template `labels`")
        yield replace(
            refusal,
            topic=Topic.SELECTOR,
            flux_says=f"{dotted(labels.field)}: Invalid value: ...: {refusal.detail}",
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
