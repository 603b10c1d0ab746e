"""Changes to CRDs, also to those in a chart's `crds/` directory that the release leaves as they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bot.core.analysis.diff.changes import DEFINITION
from bot.core.analysis.diff.risks.compared import Compared
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.message import Message, listing, msg
from bot.core.model.pruning import orphans
from bot.core.source.values import Data, Field, list_at, mapping_at, text_at, value_at

_MOST_NAMES = 3


def changed(compared: Compared) -> Iterator[Message]:
    """A new CRD is no risk, and nor is a new description."""
    edits: dict[Message, list[tuple[Data, Data]]] = defaultdict(list)
    for old, new in compared.applied:
        if old and new.kind == DEFINITION and _differs(old.data.get("spec"), new.data.get("spec")):
            source = msg(" of {}", compared.title(new.maker)) if isinstance(new, ChartObject) else msg("")
            edits[source].append((old.data, new.data))
    if gone := [each for each in compared.removed if each.kind == DEFINITION]:
        staying = orphans(compared.change)
        if deleted := sorted(compared.name(each) for each in gone if each not in staying):
            yield msg("removing {} deletes every object of that kind", listing(deleted, _MOST_NAMES))
    for earlier, release in compared.upgrades():
        if not (found := _in_crds_directory(earlier, release, compared)):
            continue
        title = compared.title(release.declaration)
        if value_at(release.declaration.data, "spec", "upgrade", "crds") == "CreateReplace":
            edits[msg(" of {}", title)] += found
        else:
            lack = msg("Helm will not upgrade what is in {} without {}", "crds/", "upgrade.crds: CreateReplace")
            yield msg("the chart of {} changes {}, but {}", title, _names([new for _, new in found]), lack)
    for source, pairs in edits.items():
        yield from _consequences(pairs, source)


def _in_crds_directory(earlier: Release, release: Release, compared: Compared) -> list[tuple[Data, Data]]:
    """Those that differ, unless Git or a template holds them too."""
    before, after = ({_name(it): it for it in (*each.first_crds, *each.crds)} for each in (earlier, release))
    pairs = [(before[name], new) for name, new in after.items() if name in before]
    pairs = [(old, new) for old, new in pairs if _differs(old.get("spec"), new.get("spec"))]
    held = compared.change.after.cluster.objects_with_charts() if pairs else ()
    elsewhere = {each.name for each in held if each.kind == DEFINITION}
    return [(old, new) for old, new in pairs if _name(new) not in elsewhere]


def _consequences(pairs: list[tuple[Data, Data]], source: Message) -> Iterator[Message]:
    """What may break objects that exist comes first, and the other changes are only named."""
    unserved, moved, fields, others = defaultdict(list), defaultdict(list), [], []
    for old, new in pairs:
        was, now = _served(old), _served(new)
        lost = sorted(was.keys() - now.keys())
        for version in lost:
            unserved[version].append(new)
        if is_moved := _stored(old) != _stored(new):
            moved[_stored(new)].append(new)
        paths = (path for name in was if name in now for path in _lost_fields(was[name], now[name]))
        kind = text_at(new, "spec", "names", "kind")
        found = [".".join(map(str, (kind, *path))) for path in paths if path[0] not in ("metadata", "status")]
        fields += found
        others += [] if lost or is_moved or found else [new]
    for version, alike in unserved.items():
        yield msg("version {} is no longer served by {}{}", version, _names(alike), source)
    for version, alike in moved.items():
        yield msg("the stored version becomes {} in {}{}", version, _names(alike), source)
    if fields:
        shallow_first = sorted(set(fields), key=lambda each: (each.count("."), each))
        yield msg(
            "the CRDs{} lose {}, which existing objects may still set", source, listing(shallow_first, _MOST_NAMES)
        )
    if others:
        yield msg("{}{} {}", _names(others), source, msg("changes") if len(others) == 1 else msg("change"))


def _differs(old: Any, new: Any) -> bool:
    if old == new:
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = ((key, old.get(key), new.get(key)) for key in old.keys() | new.keys())
        return any(_differs(was, now) for key, was, now in pairs if not _is_prose(key, was or now))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return any(map(_differs, old, new))
    return True


def _is_prose(key: str, value: Any) -> bool:
    """A property may be called `description` too."""
    return key == "description" and not isinstance(value, dict)


def _lost_fields(old: Data, new: Data, above: Field = ()) -> Iterator[Field]:
    if old == new or new.get("x-kubernetes-preserve-unknown-fields") or new.get("additionalProperties"):
        return
    if "items" in old and "items" in new:
        yield from _lost_fields(mapping_at(old, "items"), mapping_at(new, "items"), above)
    kept = mapping_at(new, "properties")
    for key, schema in mapping_at(old, "properties").items():
        path = (*above, key)
        yield from _lost_fields(mapping_at(schema), mapping_at(kept, key), path) if key in kept else (path,)


def _served(definition: Data) -> dict[str, Data]:
    """Each version's schema."""
    served = (each for each in list_at(definition, "spec", "versions") if value_at(each, "served"))
    return {text_at(each, "name"): mapping_at(each, "schema", "openAPIV3Schema") for each in served}


def _stored(definition: Data) -> str:
    versions = list_at(definition, "spec", "versions")
    return next((text_at(each, "name") for each in versions if value_at(each, "storage")), "")


def _name(definition: Data) -> str:
    return text_at(definition, "metadata", "name")


def _names(definitions: list[Data]) -> Message:
    return listing(sorted(map(_name, definitions)), _MOST_NAMES)
