"""Why a field is not known where it stands: it is misspelt, slipped, belongs elsewhere, or belongs nowhere."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from bot.core.kube.schemas.spelling import is_one_slip, nearest
from bot.core.kube.schemas.walk import walk
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.rules.finding import Finding, Fix
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.schema.support.homes import home_of
from bot.core.rules.schema.support.json_patch import path_of, with_path
from bot.core.rules.schema.support.moves import moved, removed
from bot.core.rules.schema.support.slipped import Search
from bot.core.rules.shared.sops import SOPS
from bot.core.source.values import Field, dotted, value_at, with_value
from bot.core.source.yaml_edits import replace_within


def stray_cause(case: Case, misfit: Violation, search: Search) -> Cause:
    # It is right for a later release, or it is the only key to the encrypted values.
    if (misfit.remark and not misfit.allowed) or misfit.field == SOPS:
        return Cause(_finding(case, misfit), (misfit,))
    name, meant, home = str(misfit.field[-1]), _meant_names(case, misfit), home_of(case, misfit.field)
    is_typo = any(is_one_slip(name.lower(), each.lower()) or name.lower() == each.lower() for each in meant)
    slip = None if is_typo and home is None else search(misfit)
    # A mapping that takes anything, such as `values`, is a poorer guess than one that declares this key.
    if slip and (home is None or case.shape(slip.landing)):
        return slip
    if home is not None and not is_typo:
        return _misplaced(case, misfit, home)
    if meant := meant or _lacking_names(case, misfit) or _longer_or_shorter_names(case, misfit):
        return _misspelt(case, misfit, meant[:2])
    return Cause(replace(_finding(case, misfit), fixes=_removal(case, misfit)), (misfit,))


def _meant_names(case: Case, misfit: Violation) -> list[str]:
    parent, value = misfit.field[:-1], case.value(misfit.field)
    near = nearest(str(misfit.field[-1]), [name for name in misfit.allowed if name not in case.value(parent)])
    return sorted(near, key=lambda name: not case.would_fit((*parent, name), value))


def _lacking_names(case: Case, misfit: Violation) -> list[str]:
    """The one required field that is missing beside the one unknown field, if that has a value for it."""
    beside = [each for each in case.misfits if each.field[:-1] == misfit.field[:-1] and each is not misfit]
    value = case.value(misfit.field)
    if [each.type for each in beside] != [ErrorType.REQUIRED] or isinstance(value, bool | None):
        return []
    return [str(beside[0].field[-1])] if case.would_fit(beside[0].field, value) else []


def _longer_or_shorter_names(case: Case, misfit: Violation) -> list[str]:
    """The one free field that begins like it and takes all of its content, as `env` does for `environment`."""
    parent, name, value = misfit.field[:-1], str(misfit.field[-1]), case.value(misfit.field)
    names = [
        each
        for each in misfit.allowed
        if each not in case.value(parent) and (name.startswith(each) or each.startswith(name))
        if (shape := case.shape((*parent, each))) and not any(walk(shape, value, (*parent, each)))
    ]
    return names if len(names) == 1 and value and isinstance(value, dict | list) else []


def _misspelt(case: Case, misfit: Violation, names: list[str]) -> Cause:
    *parent, old = misfit.field
    entry, fixes = case.entry(misfit.field), list[Fix]()
    for name in names:
        edit = replace_within(entry.file, entry.key, str(old), name) if entry and entry.key else None
        # Even a field that is only in the wrong case takes effect for the first time.
        fixes += case.fix(msg("write {}", name), edit or with_path(case, misfit.field, (*parent, name)))
    finding = replace(_finding(case, misfit), help=msg("did you mean {}?", names[0]), fixes=tuple(fixes))
    return _with_moves(case, finding, {misfit: (*parent, names[0])})


def _misplaced(case: Case, misfit: Violation, home: Field) -> Cause:
    entry = case.entry(misfit.field)
    strays = [misfit] + [
        each
        for each in case.misfits
        if each is not misfit and each.type is ErrorType.UNKNOWN_FIELD and each.field[:-1] == misfit.field[:-1]
        if entry and (other := case.entry(each.field)) and other.file.path == entry.file.path
        if home_of(case, each.field) == home
    ]
    where = msg("under {}", dotted(home)) if home else msg("at the top level")
    title = msg("move it {}", where)
    fixes = case.fix(title, *moved(case, [each.field for each in strays], home))
    fixes += case.fix(title, with_path(case, misfit.field, (*home, misfit.field[-1])))
    fixes += _removal(case, misfit) if len(strays) == 1 else ()
    first = min(strays, key=lambda each: _finding(case, each).span)
    finding = replace(_finding(case, first), help=msg("it belongs {}", where), fixes=fixes)
    if len(strays) > 1:
        finding = replace(finding, help=msg("it and {} more beside it belong {}", len(strays) - 1, where))
    return _with_moves(case, finding, {each: (*home, each.field[-1]) for each in strays})


def _with_moves(case: Case, finding: Finding, moves: dict[Violation, Field]) -> Cause:
    """With the misfits that go once each stray is where it was meant to be."""
    data: Any = case.rendered.data
    for stray, target in moves.items():
        if value_at(data, *target[:-1]) is None:
            data = with_value(data, target[:-1], {})
        data = with_value(data, target, case.value(stray.field))
        rest = {name: value for name, value in value_at(data, *stray.field[:-1]).items() if name != stray.field[-1]}
        data = with_value(data, stray.field[:-1], rest)
    filled = {target[:depth] for target in moves.values() for depth in (len(target) - 1, len(target))}
    effects = [each for each in case.misfits if each.field in filled and case.value(each.field) is None]
    return Cause(finding, (*moves, *effects), (case.rendered.data, data))


def _finding(case: Case, misfit: Violation) -> Finding:
    finding = case.finding(misfit, msg("{} has the unknown field {}", case.rendered.title, dotted(misfit.field)))
    if entry := case.entry(misfit.field):
        return replace(finding, place=entry.key_span)
    return replace(finding, place=path.span) if (path := path_of(case, misfit.field)) else finding


def _removal(case: Case, misfit: Violation) -> tuple[Fix, ...]:
    entry = None if misfit.remark else case.entry(misfit.field)  # the cluster may know it
    return case.fix(msg("remove {}", str(misfit.field[-1])), removed(entry) if entry else None)
