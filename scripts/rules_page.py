"""Writes docs/rules.md from the rules' docstrings."""

import re
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent

from bot.core.rules.registry import DOCS
from bot.report.wording import headline

PAGE = Path(__file__).parent.parent / "docs" / "rules.md"
_EXAMPLE = re.compile(r"^(Before|Bad|Good):\n\n((?:(?: {4}.*)?(?:\n|\Z))+)", re.MULTILINE)
_PAGE_HEAD = """\
# Rules

`make docs` generates this page from the rules' docstrings, and `preflux explain RULE` prints the same text. The
examples run as tests, in a repository whose cluster `clusters/prod` has a Flux Kustomization `apps` that builds `apps`.
Each comment line such as `# apps/account.yaml` starts a file, and `@@ apps/account.yaml` starts a diff of one.
A comment such as `# <- error, fixable` marks the line of each finding, with its severity. If it is fixable, Good is
what `preflux fix --unsafe` makes of Bad. [Settings](settings.md) says how to turn a rule off.

| Rule | Finds |
|---|---|
"""


def rules_page(docs: Mapping[str, str]) -> str:
    def fenced(example: re.Match[str]) -> str:
        text = dedent(example[2]).strip()
        language = "diff" if re.search("^@@ ", text, re.MULTILINE) else "yaml"
        return f"{example[1]}:\n\n```{language}\n{text}\n```\n\n"

    rows = "".join(f"| [`{name}`](#{name}) | {headline(docs[name])} |\n" for name in sorted(docs))
    sections = "".join(f"\n## {name}\n\n{_EXAMPLE.sub(fenced, docs[name]).strip()}\n" for name in sorted(docs))
    return _PAGE_HEAD + rows + sections


if __name__ == "__main__":
    PAGE.write_text(rules_page(DOCS), encoding="utf-8")
