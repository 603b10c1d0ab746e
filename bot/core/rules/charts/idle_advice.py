"""What the rules say of values with no effect, and the fixes that give them one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.fixes.value_edits import top_of, with_moves, with_switches
from bot.core.flux.helm.idle_values import IdleValue
from bot.core.flux.helm.release import VALUES, Release, SchemaFailure
from bot.core.message import Message, listing, msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Finding
from bot.core.source.values import Field, dotted, has, is_within, mapping_at, value_at, with_value, without


def overlaps(one: Field, other: Field) -> bool:
    return is_within(one, other) or is_within(other, one)


def idle_but_valid(locator: ReleaseLocator) -> Iterator[IdleValue]:
    """Without the values that the chart's schema refuses, which are an error already."""
    refused = [each.path for each in locator.release.faults if isinstance(each, SchemaFailure)]
    for idle in locator.idle.found:
        if paths := tuple(path for path in idle.paths if not any(overlaps(path, each) for each in refused)):
            yield replace(idle, paths=paths)


def named(idle: IdleValue) -> Message:
    names = listing(map(dotted, idle.paths), most=3)
    return msg("the values {}", names) if idle.paths[1:] else msg("the value {}", names)


def advised(finding: Finding, idle: IdleValue, locator: ReleaseLocator) -> Finding:
    """With the switch or the successor. There is no fix for a value that would not do again what it did."""
    if idle.switches:
        settings = listing(f"{dotted(path)}: {str(value).lower()}" for path, value in idle.switches)
        note, advice = msg("{} reads it only with {}", locator.chart, settings), msg("set {}", settings)
    elif idle.moves:
        moves = listing(msg("{} to {}", dotted(source), dotted(target)) for source, target in idle.moves)
        note, advice = (
            msg("{} has {}", locator.chart, listing(dotted(it) for _, it in idle.moves)),
            msg("move {}", moves),
        )
    elif idle.likely:
        names = listing(map(dotted, idle.likely))
        advice = msg("check whether {} replaces it, or remove it", names)
        return replace(finding.noted(msg("{} has {}", locator.chart, names)), help=advice)
    else:
        return finding
    if idle.had_effect and not idle.is_restored:
        doubt = msg("that alone does not give the same result as before, so read the chart's notes on upgrading")
        return replace(finding.noted(note, doubt), help=advice)
    return replace(finding.noted(note), help=advice, fixes=partial(_fixes, idle, advice, locator))


def with_successors(finding: Finding, path: Field, locator: ReleaseLocator) -> Finding:
    """For a value that the schema of a new chart refuses."""
    parts = [each for each in locator.idle.found if any(is_within(it, path) for it in each.paths)]
    moves = tuple(move for each in parts for move in each.moves if is_within(move[0], path))
    is_restored = all(each.is_restored and each.moves for each in parts if not each.were_defaults)
    likely = tuple(dict.fromkeys(it for each in parts for it in each.likely))
    whole = IdleValue((path,), had_effect=True, moves=moves, likely=likely, is_restored=is_restored)
    return advised(finding, whole, locator)


def is_read_as(path: Field, meant: Field, release: Release) -> bool:
    """Whether the chart would read all of the mapping under a key beside it. A schema may allow more than that."""
    now, find, data = release.install, release.find_idle_values, release.values.data
    if not (now and find and mapping_at(data, *path)):
        return True
    renamed = replace(now.values, data=with_value(without(data, path), meant, value_at(data, *path)), open_because=None)
    return all(each.switches for each in find(replace(now, values=renamed), now).found)


def _fixes(idle: IdleValue, title: Message, locator: ReleaseLocator) -> tuple[Fix, ...]:
    path = idle.paths[0]
    if len(idle.moves) == 1 and idle.moves[0][0] == path and (target := idle.moves[0][1])[:-1] == path[:-1]:
        return locator.renaming_fix(path, str(target[-1]))
    top = top_of(locator.place((*VALUES, *path), is_about_key=True), path)
    # A switch that is written was turned off on purpose.
    if not top or any(has(locator.release.values.data, each) for each, _ in idle.switches):
        return ()
    return locator.fix(
        title, *(with_switches(top, idle.switches) if idle.switches else with_moves(top, path, idle.moves))
    )
