"""Writes docs/rules.md from the rules' docstrings."""

import re
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent

from bot.core.rules.registry import DOCS, RULES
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

An error blocks the merge, and a warning does not. Any error is a warning where preflux is in doubt, as for a suspended
object. A rule with a fix offers it only where preflux has tried it, and it works.

| Rule | Level | Fix | Finds |
|---|---|---|---|
"""
MARK = re.compile(r" +# <- (error|warning)(, fixable)?$", re.MULTILINE)

ALSO_ERRORS = frozenset(rule.name for rule in RULES if "error" in rule.beyond_example)
ALSO_FIXES = frozenset(rule.name for rule in RULES if "fix" in rule.beyond_example)


def levels_of(rule: str) -> set[str]:
    return {level for level, _ in MARK.findall(DOCS[rule])} | ({"error"} if rule in ALSO_ERRORS else set())


def has_fix(rule: str) -> bool:
    return rule in ALSO_FIXES or any(fixable for _, fixable in MARK.findall(DOCS[rule]))


def rules_page(docs: Mapping[str, str]) -> str:
    def fenced(example: re.Match[str]) -> str:
        text = dedent(example[2]).strip()
        language = "diff" if re.search("^@@ ", text, re.MULTILINE) else "yaml"
        return f"{example[1]}:\n\n```{language}\n{text}\n```\n\n"

    def row(name: str) -> str:
        level, fix = " or ".join(sorted(levels_of(name))), "yes" if has_fix(name) else "no"
        return f"| [`{name}`](#{name}) | {level} | {fix} | {headline(docs[name])} |\n"

    rows = "".join(map(row, sorted(docs)))
    sections = "".join(f"\n## {name}\n\n{_EXAMPLE.sub(fenced, docs[name]).strip()}\n" for name in sorted(docs))
    return _PAGE_HEAD + rows + sections


if __name__ == "__main__":
    PAGE.write_text(rules_page(DOCS), encoding="utf-8")
