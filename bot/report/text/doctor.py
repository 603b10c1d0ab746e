"""The result of `doctor`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from click import style

from bot.core.commands.doctor.observation import Section
from bot.report.text.quoting import COLOURS, HELP, in_full
from bot.report.wording import (
    count,
)


def doctor_text(sections: Sequence[Section]) -> str:
    blocks = ["\n".join(_section(each)) for each in sections]
    faults = sum(section.faults for section in sections)
    return "\n\n".join([*blocks, f"{count(faults, 'thing')} to mend." if faults else "Nothing to mend."])


def _section(section: Section) -> Iterator[str]:
    yield style(section.title, bold=True)
    for each in section.observations:
        yield f"  {style(f'{each.level:<4}', COLOURS[each.level])}  {in_full(each.fact)}"
        yield from (f"        - {in_full(detail)}" for detail in each.details)
        if each.remedy:
            yield f"        {HELP}: {in_full(each.remedy)}"
