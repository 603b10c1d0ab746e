"""The server's log: one line for each event, with no token and no control character."""

from __future__ import annotations

import logging
import re

from bot.report.visible import visible

_SECRETS = re.compile(r"ghs_[\w.-]{36,}|eyJ[\w-]+\.[\w-]+\.[\w-]+|(?<=Authorization: Basic )\S+")


def redacted(text: str) -> str:
    return _SECRETS.sub("[token]", text)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.getMessage()}"]
        if record.exc_info:
            # Indented, so that an author's text in an exception cannot pose as an event.
            lines += [f"  {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(visible, map(redacted, lines)))


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("bot").setLevel(logging.INFO)
    # At DEBUG, PyGithub prints new tokens; and it brings a handler that would not redact them.
    logging.getLogger("github").setLevel(logging.WARNING)
    logging.getLogger("github").handlers.clear()
