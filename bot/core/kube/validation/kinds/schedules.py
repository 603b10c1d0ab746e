"""When a CronJob runs: its schedule and its time zone."""

from __future__ import annotations

import re
from functools import cache

from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.kinds.cron import DESCRIPTORS, cron_fault
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import Topic
from bot.core.message import msg

# A database without these is old, or lacks the former names that the server still takes.
_PROOF_OF_ALL_ZONES = {"Europe/Kyiv", "Europe/Kiev", "US/Eastern"}


def timing(schedule: Part, zone: Part) -> Violations:
    if schedule.is_empty:
        yield schedule.missing()
    yield from (each.about(Topic.SCHEDULE) for each in (*_schedule(schedule, zone), *_time_zone(zone)))


def _schedule(schedule: Part, zone: Part) -> Violations:
    text = schedule.text
    if prefixed := re.fullmatch(r"(?:CRON_)?TZ=\S* (.*)", text):
        text = prefixed[1].strip()
        if zone.is_present:
            yield given(zone, schedule.invalid("cannot use both timeZone field and TZ or CRON_TZ in schedule"))
        elif not cron_fault(text):
            refusal = schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
            yield refusal.doubted(msg("Kubernetes refuses it from 1.29 on, and only in a new CronJob"))
    if schedule.text and (fault := cron_fault(text)):
        yield schedule.invalid("{}", fault).meaning(None if prefixed else _same_times(text))


def _same_times(schedule: str) -> str | None:
    """What another dialect of cron means by it, if Kubernetes can say the same."""
    if schedule.startswith("@"):
        return closest(schedule, DESCRIPTORS, 0.85)
    fields = schedule.split()
    if len(fields) in (6, 7) and fields[0] in ("0", "00") and fields[6:] in ([], ["*"]):
        # With `?`, it is Quartz, which numbers the days of the week from 1.
        if "?" in fields and re.search("[0-9]", fields[5]):
            return None
        fields = fields[1:6]
    if len(fields) == 5:
        days = [{"7": "0", "0-7": "*", "1-7": "*", "6-7": "6,0"}.get(each, each) for each in fields[4].split(",")]
        fields[4] = ",".join(re.sub("^([2-5])-7$", r"\1-6,0", each) for each in days)
    return None if cron_fault(" ".join(fields)) else " ".join(fields)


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
        refusal = zone.invalid("unknown time zone {}", name).meaning(meant)
        area, _, city = name.partition("/")
        may_be_new = (
            not meant
            and re.fullmatch("[A-Z][A-Za-z_/-]+", city)
            and area in {each.partition("/")[0] for each in _zones()}
        )
        is_sure = _zones() >= _PROOF_OF_ALL_ZONES and not may_be_new
        yield refusal if is_sure else refusal.doubted(msg("the server may know more time zones than preflux does"))
