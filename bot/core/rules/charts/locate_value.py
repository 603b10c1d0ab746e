"""Puts a release's fault at the line that a person must edit: the value, or the version that the change brings."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rename_key
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.idle_values import IdleValues, search_for
from bot.core.flux.helm.release import VALUES, Release
from bot.core.flux.objects import Object
from bot.core.flux.trace.origin import locate_value
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.removed_lines import RemovedLines, removed_at
from bot.core.source.text import Span
from bot.core.source.tree import File
from bot.core.source.values import Field, dotted, has, leaves, value_at
from bot.core.source.yaml_edits import quote

_MOST_THREADS = 4

_HadIt = Callable[[Release], bool | None]
"""Whether the base's release has the fault. None if it was not checked that far."""


class ReleaseLocator(Struct, frozen=True, eq=False, dict=True):
    release: Release
    fleet: Fleet
    base: Fleet | None

    @cached_property
    def change(self) -> ClusterChange | None:
        cluster = self.release.declaration.owner.cluster
        return cluster_changes(self.fleet, self.base).get(cluster) if self.base else None

    @cached_property
    def earlier(self) -> Release | None:
        return self.change.earlier_release(self.release) if self.change else None

    @property
    def idle(self) -> IdleValues:
        """The values that the change leaves with no effect."""
        return _idle_values(self.change).get(self.release.key, IdleValues()) if self.change else IdleValues()

    @property
    def chart(self) -> Message:
        return msg("chart {}", f"{self.release.chart.rpartition('/')[2]} {self.release.version}".strip())

    def finding(self, message: Message, field: str, doubt: Message | None = None, **details: Any) -> Finding:
        """It stands at the chart's version. `field` must stay the same when the version changes."""
        declaration = self.release.declaration
        usual = Finding(Consequence.NOT_READY, message, self._version_span, declaration.owner, declaration.id, field)
        details = {"outcome": msg("{} will fail", declaration.title), **details}
        return replace(usual, **details).doubted(doubt)

    def placed(self, finding: Finding, cause: Field | None, had_it: _HadIt, *, is_about_key: bool = False) -> Finding:
        """Moves it to `cause`, a field of the HelmRelease, unless it is a new chart that brings the fault."""

        def span() -> Span:
            place = self.place(cause, is_about_key=is_about_key) if cause else None
            return (place.key_span if is_about_key else place.span) if place else finding.span

        earlier, release = self.earlier, self.release
        # With no known cause, the edit of a value may only have repaired a fault that hid this one.
        if earlier is None or ((cause or not earlier.faults) and _setting(earlier, cause) != _setting(release, cause)):
            return replace(finding, place=span, removed=partial(self._removed_value, cause))
        was_there = had_it(earlier)
        if was_there is None and finding.fails:
            doubt = msg("the chart was not checked this far before the change, so the fault may be old")
            finding = finding.doubted(doubt)
        if was_there or earlier.choice == release.choice:
            return replace(finding, place=span)
        if cause and (place := self.place(cause, is_about_key=is_about_key)):
            name = dotted((release.values.written_part(cause[2:]) or cause[2:]) if cause[:2] == VALUES else cause)
            note = msg("{} is set at {}", name, f"{place.file.path}:{place.line}")
            finding = replace(finding, notes=(note, *finding.notes))
        return replace(finding, label=msg("the change brings {}", self.chart))

    def _removed_value(self, cause: Field | None) -> RemovedLines | None:
        """The lines of `cause`, if the change deletes it. With no known cause, of the first value that it deletes.

        That is a guess, so it is made only if the change does nothing else to the values.
        """
        earlier, now = self.earlier, self.release.values.data
        if not (earlier and self.base) or earlier.choice != self.release.choice or (cause and cause[:2] != VALUES):
            return None
        was = earlier.values.data
        if not cause and any(value_at(was, *path) != value for path, value in leaves(now) if value is not None):
            return None
        paths = [cause[2:]] if cause else [path for path, _ in leaves(was)]
        gone = next((each for each in paths if has(was, each) and not has(now, each)), None)
        place = gone and locate_value(self.base.locate, earlier.values, gone, follows_variables=False)
        return removed_at(place.file, place.line, self.fleet.tree) if place else None

    def place(self, cause: Field, *, is_about_key: bool = False) -> Location | None:
        """None if no part of it is written."""
        locate, values = self.fleet.locate, self.release.values
        if cause[:2] != VALUES:
            return locate.field(self.release.declaration, cause)
        path = cause[2:]
        for file in filter(self.own, reversed(self.release.default_files)) if not has(values.data, path) else ():
            if path and (found := next(filter(None, (root.find(*path) for root in roots_of(file))), None)):
                return found
        return locate_value(locate, values, path, follows_variables=not is_about_key)

    def _version_span(self) -> Span:
        earlier, release = self.earlier, self.release
        own = self.own(release.files.get("Chart.yaml"))
        if own and earlier and earlier.chart == release.chart and earlier.version != release.version:
            return span_of(next((root.nearest(("version",)) for root in roots_of(own)), None), release.declaration)
        return span_of(self.fleet.locate.field(*release.wanted.pin), release.declaration)

    def own(self, file: File | None) -> File | None:
        """The file, if it is one of this repository."""
        return file if file and not file.derived and not file.is_external else None

    def fix(self, title: Message, *edits: Edit | None, holder: Object | None = None) -> tuple[Fix, ...]:
        release = self.release
        edited = [release.declaration, *(layer.holder for layer in release.values.layers), *filter(None, [holder])]
        # The text may stand in an ancestor's patch or variable, or in an object that holds variables.
        owners = [owner for each in edited for owner in each.owner.lineage()]
        above = [each.declaration for each in owners if isinstance(each.declaration, Object)]
        holders = [variable.holder for each in owners for variable in each.variables.values() if variable.holder]
        return fix_of(title, *edits, changes=[*edited, *above, *holders])

    def renaming_fix(self, path: Field, meant: str) -> tuple[Fix, ...]:
        place = self.place((*VALUES, *path), is_about_key=True)
        if not (place and place.key and place.key.text == path[-1]):
            return ()
        return self.fix(msg("write {}", meant), rename_key(place, meant))

    def quoting_fix(self, path: Field) -> tuple[Fix, ...]:
        """Not for a variable, whose quotes would be lost."""
        place = self.place((*VALUES, *path), is_about_key=True) if has(self.release.values.data, path) else None
        is_plain = place and place.scalar and "${" not in place.scalar.text
        return self.fix(msg("put it in quotes"), quote(place.file, place.node)) if place and is_plain else ()


@once_for_each
def _idle_values(change: ClusterChange) -> dict[tuple[str, str], IdleValues]:
    """Side by side, since one bump may reach dozens of releases, and each is rendered again."""
    searches = {each.key: search_for(each, change.earlier_release(each)) for each in change.after.cluster.releases}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        started = {key: pool.submit(search) for key, search in searches.items() if search}
    return {key: each.result() for key, each in started.items()}


def _setting(release: Release, cause: Field | None) -> object:
    """The value at `cause`. With no known cause, all values."""
    if cause and cause[:2] != VALUES:
        return value_at(release.declaration.data, *cause)
    data = release.values.data
    return (has(data, cause[2:]), value_at(data, *cause[2:])) if cause else data
