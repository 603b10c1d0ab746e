"""How a fetch ends early. None of these leaves this folder."""

from __future__ import annotations

from bot.core.message import Message, msg
from bot.core.remote.results import Absent


class FetchError(Exception):
    """Becomes an `Unavailable`."""

    def __init__(self, reason: Message) -> None:
        self.reason = reason


class RefusedError(FetchError):
    """The host may answer otherwise to a login."""

    def __init__(self, reason: Message, status: int) -> None:
        self.reason, self.status = reason, status


class ThrottledError(RefusedError):
    """The host has had too many requests. It may allow a login more, though the source needs none."""

    def __init__(self, host: str, status: int) -> None:
        super().__init__(msg("{} asks for fewer requests{}", host, msg(" (HTTP 429)" if status == 429 else "")), status)


class AbsentError(Exception):
    def __init__(
        self, reason: Message, offered: tuple[str, ...] = (), *, is_chart_absent: bool = False, moved_to: str = ""
    ) -> None:
        self.absent = Absent(reason, offered, is_chart_absent, moved_to)
