"""A CronJob's schedule and time zone. Python's cron libraries accept more than Kubernetes does, such as `L` and `7`."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from bot.core.kube.validation.part import Part, Violations, given, required
from bot.core.kube.violation import Topic
from bot.core.message import Message, msg
from bot.core.suggest import closest

# A database without these is old, or lacks the former names that the server still takes.
_PROOF_OF_ALL_ZONES = {"Europe/Kyiv", "Europe/Kiev", "US/Eastern"}


def timing(schedule: Part, zone: Part) -> Violations:
    yield from required(schedule)
    yield from (each.about(Topic.SCHEDULE) for each in (*_schedule(schedule, zone), *_time_zone(zone)))


def _schedule(schedule: Part, zone: Part) -> Violations:
    text = schedule.text
    if prefixed := re.fullmatch(r"(?:CRON_)?TZ=\S* (.*)", text):
        text = prefixed[1].strip()
        if zone.is_present:
            yield given(zone, schedule.invalid("cannot use both timeZone field and TZ or CRON_TZ in schedule"))
        elif not _cron_fault(text):
            violation = schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
            yield violation.doubted(msg("Kubernetes refuses it from 1.29 on, and only in a new CronJob"))
    if schedule.text and (fault := _cron_fault(text)):
        yield schedule.invalid("{}", fault).meaning(None if prefixed else _same_times(text))


def _same_times(schedule: str) -> str | None:
    """What another dialect of cron means by it, if Kubernetes can say the same."""
    if schedule.startswith("@"):
        return closest(schedule, _DESCRIPTORS, 0.85)
    fields = schedule.split()
    if len(fields) in (6, 7) and fields[0] in ("0", "00") and fields[6:] in ([], ["*"]):
        # With `?`, it is Quartz, which numbers the days of the week from 1.
        if "?" in fields and re.search("[0-9]", fields[5]):
            return None
        fields = fields[1:6]
    if len(fields) == 5:
        days = [{"7": "0", "0-7": "*", "1-7": "*", "6-7": "6,0"}.get(each, each) for each in fields[4].split(",")]
        fields[4] = ",".join(re.sub("^([2-5])-7$", r"\1-6,0", each) for each in days)
    return None if _cron_fault(" ".join(fields)) else " ".join(fields)


@cache
def _zones() -> frozenset[str]:
    import zoneinfo  # few CronJobs name a zone

    return frozenset(zoneinfo.available_timezones())


def _time_zone(zone: Part) -> Violations:
    name = zone.text
    if zone.value == "":
        yield zone.invalid("timeZone must be nil or non-empty string").removable()
    elif name.lower() == "local":
        yield zone.invalid("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones")
    elif name and name not in _zones() and not name.startswith(("posix/", "right/")) and _zones():
        meant = closest(name, sorted(_zones()), 0.9)
        violation = zone.invalid("unknown time zone {}", name).meaning(meant)
        area, _, city = name.partition("/")
        areas = {each.partition("/")[0] for each in _zones()}
        may_be_new = not meant and area in areas and re.fullmatch("[A-Z][A-Za-z_/-]+", city)
        is_sure = _zones() >= _PROOF_OF_ALL_ZONES and not may_be_new
        yield violation if is_sure else violation.doubted(msg("the server may know more time zones than preflux does"))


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
_DESCRIPTORS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_EVERY = r"@every [-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|[uµμm]?s|m|h))+)"


def _cron_fault(schedule: str) -> Message | None:
    if schedule.startswith("@every "):
        return None if re.fullmatch(_EVERY, schedule) else msg("failed to parse duration {}", schedule)
    if schedule.startswith("@"):
        return None if schedule in _DESCRIPTORS else msg("unrecognized descriptor: {}", schedule)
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
