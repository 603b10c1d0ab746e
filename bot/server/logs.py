"""The server's log: one line for each event, with no token and no control character. JSON, but on a terminal."""

from __future__ import annotations

import logging
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from bot.github.job import Job
from bot.report.visible import for_a_log

_SECRETS = re.compile(
    r"gh[pousr]_[\w.-]{36,}|github_pat_\w{36,}|eyJ[\w-]+\.[\w-]+\.[\w-]+|(?<=Authorization: Basic )\S+"
    r"|(?<=://)[^\s/@:]*:[^\s/]+(?=@)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)

_subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)


def redacted(text: str) -> str:
    return _SECRETS.sub("[token]", text)


@contextmanager
def about(job: Job, delivery: str) -> Iterator[None]:
    """Every line that this thread logs in the block names the job."""
    fields = {"job": str(job), "delivery": delivery, "installation": job.installation_id, "repository": job.repository}
    token = _subject.set(fields | {"pull": job.subject} if isinstance(job.subject, int) else fields)
    try:
        yield
    finally:
        _subject.reset(token)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job = f"[{subject['job']} {subject['delivery'] or '-'}] " if (subject := _subject.get()) else ""
        lines = [redacted(f"{self.formatTime(record)} {record.levelname} {job}{record.getMessage()}")]
        if record.exc_info:
            # Indented, so that an author's text in an exception cannot pose as an event.
            lines += [f"  {line}" for line in redacted(self.formatException(record.exc_info)).split("\n")]
        return "\n".join(map(for_a_log, lines))


class JsonLines(JsonFormatter):
    def __init__(self) -> None:
        names = {"levelname": "level", "process": "pid", "exc_info": "traceback"}
        super().__init__(["levelname", "message", "process"], rename_fields=names, timestamp="time")

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        fields = log_data | dict(_subject.get() or {})
        # Escaped here too, so that it is still safe once a log viewer has decoded it.
        return {name: for_a_log(redacted(it)) if isinstance(it, str) else it for name, it in fields.items()}


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    threading.excepthook = lambda crash: logging.error("a thread crashed", exc_info=crash.exc_value)
    logging.getLogger("bot").setLevel(logging.INFO)
    # At DEBUG, PyGithub prints new tokens; and it brings a handler that would not redact them.
    logging.getLogger("github").setLevel(logging.WARNING)
    logging.getLogger("github").handlers.clear()
