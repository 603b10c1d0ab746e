"""Puts a release's fault at the line that a person must edit: the value, or the version that the change brings."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import VALUES, Release, Setting
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.flux_objects import is_suspended
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of, span_of
from bot.core.rules.shared.edits import rename_key
from bot.core.source.edits import Edit
from bot.core.source.location import EMBEDDED, Location, roots_of
from bot.core.source.tree import File
from bot.core.source.values import Field, dotted, has, value_at
from bot.core.source.yaml_edits import quote


class Blame(Struct, frozen=True):
    release: Release
    fleet: Fleet
    base: Fleet | None

    @property
    def earlier(self) -> Release | None:
        return self.base.releases.get(self.release.key) if self.base else None

    @property
    def chart(self) -> Message:
        return msg("chart {}", f"{self.release.chart.rpartition('/')[2]} {self.release.version}".strip())

    def finding(self, message: Message, field: str, doubt: Message | None = None) -> Finding:
        """It stands at the version. `field` must stay the same when that changes."""
        declaration = self.release.declaration
        doubt = doubt or doubt_if_suspended(declaration)
        return Finding(
            Consequence.MISTAKE if doubt else Consequence.FAILURE,
            message,
            span_of(self.version_place(), declaration),
            declaration.owner,
            declaration.id,
            field,
            outcome=msg("{} will fail", declaration.title),
            notes=(doubt,) if doubt else (),
        )

    def placed(
        self,
        finding: Finding,
        cause: Field | None,
        *,
        had_it: Callable[[Release], bool | None],
        is_about_key: bool = False,
    ) -> Finding:
        """`cause` is a field of the HelmRelease. `had_it` gives None for a release that could not have shown it."""
        earlier, place = self.earlier, cause and self.place(cause, is_about_key=is_about_key)
        span = (place.key_span if is_about_key else place.span) if place else finding.span
        # With no known cause, the edit of a value may only have mended the fault that hid this one.
        if earlier is None or (
            (cause or not earlier.faults) and _setting(earlier, cause) != _setting(self.release, cause)
        ):
            return replace(finding, place=span)
        was_there = had_it(earlier)
        if was_there is None and finding.fails:
            note = msg("the chart was not checked this far before the change, so the fault may be old")
            finding = replace(finding, consequence=Consequence.MISTAKE, notes=(*finding.notes, note))
        if was_there or earlier.choice == self.release.choice:
            return replace(finding, place=span)
        if cause and place:
            name = dotted((self.release.values.written_part(cause[2:]) or cause[2:]) if cause[:2] == VALUES else cause)
            note = msg("{} is set at {}", name, f"{place.file.path}:{place.line}")
            finding = replace(finding, notes=(note, *finding.notes))
        return replace(finding, label=msg("the change brings {}", self.chart))

    def place(self, cause: Field, *, is_about_key: bool = False) -> Location | None:
        """None if no part of it is written."""
        locate, values = self.fleet.locate, self.release.values
        if cause[:2] != VALUES:
            return locate.field(self.release.declaration, cause)
        path = values.written_part(cause[2:])
        for file in filter(self.own, reversed(self.release.default_files)) if path != cause[2:] else ():
            if found := next(filter(None, (root.find(*cause[2:]) for root in roots_of(file))), None):
                return found
        if (layer := values.layer_of(path)) is None:
            return None
        if layer.field == VALUES:
            return (locate.written if is_about_key else locate.field)(layer.holder, (*VALUES, *path))
        if layer.target:
            return locate.field(layer.holder, layer.field)
        text = locate.written(layer.holder, layer.field)
        return text and text.nearest((EMBEDDED, 0, *path))

    def version_place(self) -> Location | None:
        earlier, release = self.earlier, self.release
        own = self.own(release.files.get("Chart.yaml"))
        if own and earlier and earlier.chart == release.chart and earlier.version != release.version:
            return next((root.nearest(("version",)) for root in roots_of(own)), None)
        return self.at(release.pin) if release.pin else None

    def at(self, setting: Setting) -> Location | None:
        return self.fleet.locate.field(setting.holder, setting.field)

    def own(self, file: File | None) -> File | None:
        """The file, if it is one of this repository."""
        return file if file and not file.derived and not file.is_foreign else None

    def fix(self, title: Message, *edits: Edit | None, holder: Object | None = None) -> tuple[Fix, ...]:
        release = self.release
        edited = [release.declaration, *(layer.holder for layer in release.values.layers), *filter(None, [holder])]
        # The text may stand in an ancestor's patch or variable, or in an object that holds variables.
        owners = [owner for each in edited for owner in each.owner.lineage()]
        above = [each.declaration for each in owners if isinstance(each.declaration, Object)]
        holders = [variable.holder for each in owners for variable in each.variables.values() if variable.holder]
        return fix_of(title, *edits, changes=[*edited, *above, *holders])

    def respelling(self, path: Field, meant: str) -> tuple[Fix, ...]:
        place = self.place((*VALUES, *path), is_about_key=True)
        if not (place and place.key and place.key.text == path[-1]):
            return ()
        return self.fix(msg("write {}", meant), rename_key(place, meant))

    def quoting(self, path: Field) -> tuple[Fix, ...]:
        """Not for a variable, whose quotes would be lost."""
        place = self.place((*VALUES, *path), is_about_key=True) if has(self.release.values.data, path) else None
        is_plain = place and place.scalar and "${" not in place.scalar.text
        return self.fix(msg("put it in quotes"), quote(place.file, place.node)) if place and is_plain else ()


def doubt_if_suspended(rendered: Object) -> Message | None:
    return msg("{} is suspended; this will fail once it is resumed", rendered.title) if is_suspended(rendered) else None


def _setting(release: Release, cause: Field | None) -> object:
    """With no known cause, any value may be it."""
    if cause and cause[:2] != VALUES:
        return value_at(release.declaration.data, *cause)
    data = release.values.data
    return (has(data, cause[2:]), value_at(data, *cause[2:])) if cause else data
