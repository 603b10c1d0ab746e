"""Cron expressions, as Kubernetes reads them. Python's cron libraries accept more, such as `L` and `7`."""

from __future__ import annotations

import re
from typing import NamedTuple

from bot.core.message import Message, msg


class _Unit(NamedTuple):
    least: int
    most: int
    names: str = ""

    def read(self, word: str) -> int | None:
        names = self.names.split()
        return self.least + names.index(word.lower()) if word.lower() in names else _integer(word)


_UNITS = (
    _Unit(0, 59),
    _Unit(0, 23),
    _Unit(1, 31),
    _Unit(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Unit(0, 6, "sun mon tue wed thu fri sat"),
)
DESCRIPTORS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_EVERY = r"@every [-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|[uµμm]?s|m|h))+)"


def cron_fault(schedule: str) -> Message | None:
    if schedule.startswith("@every "):
        return None if re.fullmatch(_EVERY, schedule) else msg("failed to parse duration {}", schedule)
    if schedule.startswith("@"):
        return None if schedule in DESCRIPTORS else msg("unrecognized descriptor: {}", schedule)
    fields = schedule.split()
    if len(fields) != len(_UNITS):
        return msg("expected exactly 5 fields, found {}", len(fields))
    ranges = ((unit, each) for unit, field in zip(_UNITS, fields, strict=True) for each in field.split(",") if each)
    return next(filter(None, (_range_fault(each, unit) for unit, each in ranges)), None)


def _integer(word: str) -> int | None:
    return int(word) if re.fullmatch(r"\+?[0-9]{1,18}", word) else None


def _range_fault(expression: str, unit: _Unit) -> Message | None:
    span, *steps = expression.split("/")
    ends = span.split("-")
    if ends[0] in ("*", "?"):
        ends = [str(unit.least), str(unit.most)]
    if len(ends) > 2 or len(steps) > 1:
        return msg("too many hyphens: {}" if len(ends) > 2 else "too many slashes: {}", expression)
    first, last, step = unit.read(ends[0]), unit.read(ends[-1]), _integer(steps[0]) if steps else 1
    if first is None or last is None or step is None:
        return msg("failed to parse int from {}", ends[0] if first is None else ends[-1] if last is None else steps[0])
    if steps and len(ends) == 1:
        last = unit.most
    if first < unit.least:
        return msg("beginning of range ({}) below minimum ({}): {}", first, unit.least, expression)
    if last > unit.most:
        return msg("end of range ({}) above maximum ({}): {}", last, unit.most, expression)
    if first > last:
        return msg("beginning of range ({}) beyond end of range ({}): {}", first, last, expression)
    return None if step else msg("step of range should be a positive number: {}", expression)
