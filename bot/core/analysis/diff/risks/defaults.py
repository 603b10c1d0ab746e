"""The defaults that a new version of a chart changes, that the release does not set, and that show in its objects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bot.core.analysis.diff.changes import DEFINITION
from bot.core.analysis.diff.differences import ABSENT, Difference, differences, is_version_or_checksum
from bot.core.analysis.diff.risks.compared import Compared
from bot.core.analysis.redaction.fields import contents, is_meant_as_secret, text_of
from bot.core.analysis.redaction.heuristics import may_name_credential
from bot.core.flux.helm.merged_values import read_values
from bot.core.flux.helm.release import Release
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.source.values import Data, Field, dotted, has, is_same, last_key, nodes, text_at, value_at

_LONGEST_VALUE = 60
_MOST_TRIED, _MOST_NAMED = 500, 6


def relied_on(compared: Compared) -> Iterator[Message]:
    for old, new in compared.upgrades():
        if not (old.prepared and new.prepared) or old.prepared.digest == new.prepared.digest:
            continue
        given = [old.values.data, new.values.data, *_own_files(new)]
        every = _changed(old.prepared.defaults, new.prepared.defaults)
        unset = [it for it in every if not _is_same_image(it) and not any(_sets(data, it.field) for data in given)]
        if not (unset := [each for each in unset if not _is_switched_off(each.field, new)][:_MOST_TRIED]):
            continue
        candidates = list(filter(_Output(old, new).may_show, unset))
        if not (candidates and new.install and new.find_defaults_in_use):
            continue
        earlier = {each.field: None if each.old is ABSENT else each.old for each in candidates}
        in_use = new.find_defaults_in_use(new.install, earlier)
        if found := _by_parent([each for each in candidates if each.field in in_use]):
            found.sort(key=lambda each: (ABSENT in (each.old, each.new), each.field))
            names = listing((_in_words(each, old, new) for each in found), _MOST_NAMED)
            doubt = msg(", unless values that preflux cannot see set them") if new.values.open_because else msg("")
            yield msg("{} will get its chart's new default for {}{}", compared.title(new.declaration), names, doubt)


def _changed(old: Data, new: Data, above: Field = ()) -> Iterator[Difference]:
    """Unlike in a diff, a list is one value, since Helm does not merge lists."""
    for key in sorted(old.keys() | new.keys(), key=str):
        was, now = old.get(key, ABSENT), new.get(key, ABSENT)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _changed(was, now, (*above, key))
        elif not is_same(was, now) and not all(_is_unset(each) or each is False for each in (was, now)):
            yield Difference((*above, key), was, now)


def _is_unset(value: Any) -> bool:
    return value is ABSENT or value in (None, "", [], {})


def _is_switched_off(path: Field, release: Release) -> bool:
    """Whether an `enabled: false` stands above it. A chart seldom reads such a value."""
    assert release.prepared
    for switch in ((*path[:depth], "enabled") for depth in range(1, len(path))):
        data = release.values.data if has(release.values.data, switch) else release.prepared.defaults
        if switch != path and value_at(data, *switch) is False:
            return True
    return False


def _own_files(release: Release) -> list[Data]:
    """Flux merges `valuesFiles` into the chart's defaults."""
    files = (each for each in release.values_files if each is not release.files.get("values.yaml"))
    return [read_values(each.text.chars) or {} for each in files if not each.path.endswith("/values.yaml")]


def _sets(values: Data, path: Field) -> bool:
    above = (path[:depth] for depth in range(1, len(path)))
    return has(values, path) or any(has(values, it) and not isinstance(value_at(values, *it), dict) for it in above)


def _is_same_image(default: Difference) -> bool:
    """Every bump moves a tag, and many move an image's registry into a key of its own."""
    key, old, new = last_key(default.field).lower(), text_at(default.old), text_at(default.new)
    if key == "repository":
        return old.endswith(f"/{new}") or new.endswith(f"/{old}")
    if key.endswith("version") and re.match(r"v?\d+\.\d+\.\d", new) and old.split(".")[0] == new.split(".")[0]:
        return True
    return (
        _is_new_tag(default) or key in ("tag", "sha") or key.endswith(("imagetag", "imageversion")) or "digest" in key
    )


class _Output:
    """How the objects of a release change."""

    def __init__(self, old: Release, new: Release) -> None:
        before, after = ({each.id: each for each in release.objects or ()} for release in (old, new))
        both = [(before[name], each) for name, each in after.items() if name in before and each.kind != DEFINITION]
        every = ((each, now) for was, now in both for each in differences(was.data, now.data))
        found = [each for each, now in every if not is_version_or_checksum(each, now)]
        self._is_changed = not all(map(_is_new_tag, found)) or before.keys() != after.keys()
        self._one_sided: dict[str, list[Difference]] = defaultdict(list)
        for each in (each for each in found if ABSENT in (each.old, each.new)):
            whole = each.new if each.old is ABSENT else each.old
            for field, value in ((each.field, whole), *nodes(whole, each.field)):
                part = Difference(field, *((ABSENT, value) if each.old is ABSENT else (value, ABSENT)))
                self._one_sided[last_key(field)].append(part)

    def may_show(self, default: Difference) -> bool:
        """A key that comes or goes is mostly a new option or a renamed one, so it counts only if it shows as it is."""
        key, parent = last_key(default.field), last_key(default.field[:-1]).lower()
        if ABSENT not in (default.old, default.new):
            return self._is_changed
        same = (it for it in self._one_sided[key] if is_same(it.old, default.old) and is_same(it.new, default.new))
        return bool(parent) and any(parent.endswith(last_key(each.field[:-1]).lower()) for each in same)


def _is_new_tag(found: Difference) -> bool:
    old, new = (text_at(each).partition("@")[0].rpartition(":")[0] for each in (found.old, found.new))
    return "image" in dotted(found.field).lower() and old == new != ""


def _by_parent(defaults: list[Difference]) -> list[Difference]:
    """Keys that come or go together, as in a `securityContext`, are named by their mapping."""
    groups = grouped(defaults, lambda each: each.field[:-1] if ABSENT in (each.old, each.new) else each.field)
    return [Difference(path, ABSENT, ABSENT) if alike[1:] else alike[0] for path, alike in groups.items()]


def _in_words(default: Difference, old: Release, new: Release) -> Message:
    secrets = (each for it in (old, new) for each in it.objects or () if is_meant_as_secret(each.data))
    held = "\n".join(text_of(value) for each in secrets for value in contents(each).values())
    is_credential = any(may_name_credential(str(step)) for step in default.field)
    was, now = (_brief(each, held, is_credential) for each in (default.old, default.new))
    return (
        msg("{} ({} → {})", dotted(default.field), was, now)
        if was and now and was != now
        else msg("{}", dotted(default.field))
    )


def _brief(value: Any, held: str, is_credential: bool) -> Message | None:
    """None if it is too long, or may be a Secret's value."""
    if _is_unset(value):
        return msg("unset")
    text = text_of(value)
    is_secret = not isinstance(value, bool) and (is_credential or text.strip() in held)
    return None if is_secret or not text or len(text) > _LONGEST_VALUE else msg("{}", text)
