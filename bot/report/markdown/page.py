"""The check's title and summary as one document."""

from __future__ import annotations

from bot.core.analysis.report import Report
from bot.report.markdown.summary import summary, title


def as_markdown(report: Report) -> str:
    return f"## preflux: {title(report)}\n\n{summary(report)}"
