"""Writes docs/rules.md from the rules' docstrings."""

from pathlib import Path

from bot.core.rules.registry import DOCS
from bot.report.rule_docs import rules_page

PAGE = Path(__file__).parent.parent / "docs" / "rules.md"

if __name__ == "__main__":
    PAGE.write_text(rules_page(DOCS), encoding="utf-8")
