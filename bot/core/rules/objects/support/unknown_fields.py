"""Why a field is not known where it stands: it is misspelt, indented wrongly, misplaced, or simply unknown."""

from __future__ import annotations

from functools import partial
from typing import Any

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import removed, rename_key
from bot.core.kube.schemas.traverse import walk
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.objects.support.invalid_object import Cause, InvalidObject, finding_for, indentation_cause
from bot.core.rules.shared.sops import SOPS
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, value_at, with_value, without
from bot.core.suggest import is_one_edit_apart, nearest

_FARTHEST = 4
"""How many levels, up and then down, a misplaced field may be from where it belongs."""


def unknown_field_cause(invalid: InvalidObject, violation: Violation) -> Cause:
    # It is right for a later release, or it is the only key to the encrypted values.
    if (violation.remark and not violation.allowed) or violation.field == SOPS:
        return Cause(_finding(invalid, violation), (violation,))
    name, meant = str(violation.field[-1]).lower(), _similar_names(invalid, violation)
    is_typo = any(is_one_edit_apart(name, each.lower()) or name == each.lower() for each in meant)
    parent = _expected_parent(invalid, violation.field)
    misindented = None if is_typo and parent is None else indentation_cause(invalid, violation)
    # A mapping that takes anything, such as `values`, is a poorer guess than one that declares this key.
    if misindented and (parent is None or invalid.shape(misindented.moved_to)):
        return misindented
    if parent is not None and not is_typo:
        return _misplaced(invalid, violation, parent)
    if meant := meant or _missing_names(invalid, violation) or _longer_or_shorter_names(invalid, violation):
        return _misspelt(invalid, violation, meant[:2])
    return Cause(replace(_finding(invalid, violation), fixes=partial(_removal, invalid, violation)), (violation,))


def _similar_names(invalid: InvalidObject, violation: Violation) -> list[str]:
    parent, value = violation.field[:-1], invalid.value(violation.field)
    near = nearest(str(violation.field[-1]), [name for name in violation.allowed if name not in invalid.value(parent)])
    return sorted(near, key=lambda name: not invalid.would_fit((*parent, name), value))


def _missing_names(invalid: InvalidObject, violation: Violation) -> list[str]:
    """If the mapping's only other fault is a missing field that takes this value, that field's name."""
    beside, value = invalid.beside(violation), invalid.value(violation.field)
    missing = [each.field for each in beside[:2] if each.type is ErrorType.REQUIRED]
    if len(beside) != 2 or not missing or isinstance(value, bool | None):
        return []
    return [str(missing[0][-1])] if invalid.would_fit(missing[0], value) else []


def _longer_or_shorter_names(invalid: InvalidObject, violation: Violation) -> list[str]:
    """The one unused field that begins like it and takes all of its content, as `env` does for `environment`."""
    parent, name, value = violation.field[:-1], str(violation.field[-1]), invalid.value(violation.field)
    names = [
        each
        for each in violation.allowed
        if each not in invalid.value(parent) and (name.startswith(each) or each.startswith(name))
        if (shape := invalid.shape((*parent, each))) and not any(walk(shape, value, (*parent, each)))
    ]
    return names if len(names) == 1 and value and isinstance(value, dict | list) else []


def _expected_parent(invalid: InvalidObject, field: Field) -> Field | None:
    """The nearest mapping that declares the field, lacks it and takes its value. None if two are as near."""
    name, value = str(field[-1]), invalid.value(field)
    # A label selector that is written like a Service's.
    if (selector := invalid.shape(field[:-1])) and "matchLabels" in selector.fields and isinstance(value, str):
        return (*field[:-1], "matchLabels")
    ranked = [(_distance(field[:-1], it) + 2 * is_absent, it) for it, is_absent in invalid.lacking.get(name, ())]
    ranked.sort(key=lambda each: each[0])
    fitting = [each for each in ranked if each[0] <= _FARTHEST and invalid.would_fit((*each[1], name), value)]
    return fitting[0][1] if fitting and (len(fitting) == 1 or fitting[0][0] < fitting[1][0]) else None


def _distance(one: Field, other: Field) -> int:
    pairs = zip(one, other, strict=False)
    shared = next((depth for depth, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
    return sum(isinstance(step, str) for step in one[shared:] + other[shared:])


def _misspelt(invalid: InvalidObject, violation: Violation, names: list[str]) -> Cause:
    field, parent = violation.field, violation.field[:-1]

    def fixes(name: str) -> tuple[Fix, ...]:
        edit = rename_key(entry, name) if (entry := invalid.entry(field)) else None
        # Never safe: even a field that is only in the wrong case takes effect for the first time.
        return invalid.fix(msg("write {}", name), edit or invalid.with_patch_path(field, (*parent, name)))

    finding = replace(_finding(invalid, violation), help=msg("did you mean {}?", names[0]))
    finding = replace(finding, fixes=lambda: tuple(fix for name in names for fix in fixes(name)))
    return _with_moves(invalid, finding, {violation: (*parent, names[0])})


def _misplaced(invalid: InvalidObject, violation: Violation, parent: Field) -> Cause:
    """Together with the fields beside it, in the same file, that belong under the same parent."""
    together = [violation] + [
        each
        for each in invalid.beside(violation)
        if each is not violation and each.type is ErrorType.UNKNOWN_FIELD
        if _expected_parent(invalid, each.field) == parent
        if (entry := invalid.entry(violation.field)) and (other := invalid.entry(each.field))
        if other.file.path == entry.file.path
    ]
    where = msg("under {}", dotted(parent)) if parent else msg("at the top level")

    def fixes() -> tuple[Fix, ...]:
        title, removal = msg("move it {}", where), _removal(invalid, violation) if len(together) == 1 else ()
        in_place = invalid.fix(title, *invalid.moved([each.field for each in together], parent))
        in_patch = invalid.fix(title, invalid.with_patch_path(violation.field, (*parent, violation.field[-1])))
        return in_place + in_patch + removal

    first, advice = violation, msg("move it {}", where)
    if len(together) > 1:
        first = min(together, key=partial(_span, invalid))
        advice = msg("move it and {} more beside it {}", len(together) - 1, where)
    finding = replace(_finding(invalid, first), help=advice, fixes=fixes)
    return _with_moves(invalid, finding, {each: (*parent, each.field[-1]) for each in together})


def _with_moves(invalid: InvalidObject, finding: Finding, moves: dict[Violation, Field]) -> Cause:
    """With the violations that go once each unknown field is where it was meant to be."""
    data: Any = invalid.rendered.data
    for violation, target in moves.items():
        if value_at(data, *target[:-1]) is None:
            data = with_value(data, target[:-1], {})
        data = without(with_value(data, target, invalid.value(violation.field)), violation.field)
    filled = {target[:depth] for target in moves.values() for depth in (len(target) - 1, len(target))}
    effects = [each for each in invalid.violations if each.field in filled and invalid.value(each.field) is None]
    return Cause(finding, (*moves, *effects), (invalid.rendered.data, data))


def _finding(invalid: InvalidObject, violation: Violation) -> Finding:
    message = msg("{} has the unknown field {}", invalid.rendered.title, dotted(violation.field))
    return finding_for(violation, invalid.rendered, message, partial(_span, invalid, violation))


def _span(invalid: InvalidObject, violation: Violation) -> Span:
    if entry := invalid.entry(violation.field):
        return entry.key_span
    return span_of(invalid.patch_path(violation.field) or invalid.written(violation.field), invalid.rendered)


def _removal(invalid: InvalidObject, violation: Violation) -> tuple[Fix, ...]:
    # With a remark, the cluster may know the field.
    entry = None if violation.remark else invalid.entry(violation.field)
    return invalid.fix(msg("remove {}", str(violation.field[-1])), removed(entry) if entry else None)
