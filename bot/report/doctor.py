"""What `preflux doctor` found, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from click import style

from bot.core.commands.doctor.observation import Observation, Section
from bot.report.visible import for_a_log
from bot.report.wording import count

_COLOURS = {"ok": "green", "note": "yellow", "mend": "red"}


def doctor_text(sections: Sequence[Section]) -> str:
    blocks = [
        "\n".join([style(section.title, bold=True), *(line for each in section.observations for line in _lines(each))])
        for section in sections
    ]
    faults = sum(section.faults for section in sections)
    return "\n\n".join([*blocks, f"{count(faults, 'thing')} to mend." if faults else "Nothing to mend."])


def _lines(observation: Observation) -> Iterator[str]:
    yield f"  {style(f'{observation.level:<4}', _COLOURS[observation.level])}  {for_a_log(str(observation.fact))}"
    yield from (f"        - {for_a_log(str(each))}" for each in observation.details)
    if observation.remedy:
        yield f"        {style('help', 'cyan', bold=True)}: {for_a_log(str(observation.remedy))}"
