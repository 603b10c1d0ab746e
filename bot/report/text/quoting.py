"""The pieces of all terminal output: colours, lists, and an author's text made safe to print."""

from __future__ import annotations

from collections.abc import Sequence

from click import style

from bot.core.analysis.report import Unchecked
from bot.core.message import Message
from bot.report.visible import for_a_log

COLOURS = {"error": "red", "warning": "yellow", "ok": "green", "note": "yellow", "mend": "red"}
HELP = style("help", "cyan", bold=True)
SHOW_EXISTING = "`--show-existing` lists them"
_LONGEST_LINE = 200


def titled_list(title: str, items: Sequence[str]) -> str:
    return "\n".join([style(f"{title}:", bold=True), *(f"  - {item}" for item in items)]) if items else ""


def not_checked(unchecked: Sequence[Unchecked], title: str = "not checked") -> str:
    return titled_list(title, [f"{for_a_log(each.path)}: {inline(each.reason)}" for each in unchecked])


def inline(message: Message) -> str:
    return message.render(lambda text: f"`{code(text)}`")


def code(text: str) -> str:
    return for_a_log(text[:_LONGEST_LINE]) + "..." * (len(text) > _LONGEST_LINE)


def in_full(message: Message) -> str:
    return for_a_log(str(message))
