"""The examples in the rules' docstrings are true, and the rules page is made of them."""

import re
from textwrap import dedent

import pytest

from bot.core.analysis.context import Context
from bot.core.commands.fix import fixed_files
from bot.core.rules.registry import DOCS
from bot.report.rule_docs import rules_page
from scripts.rules_page import PAGE
from tests.hosts import hosts  # noqa: F401
from tests.repos import check, cluster, manifest, places, tree

GIT_HOST = "https://git.example.com"
MARK = re.compile(r" +# <- (error|warning)(, fixable)?$", re.MULTILINE)


def example(doc, heading):
    section = re.search(rf"^{heading}:\n\n((?:(?: {{4}}.*)?(?:\n|\Z))+)", doc, re.MULTILINE)
    parts = re.split(r"^# ([\w./-]*\.\w+)\n", dedent(section[1]) if section else "", flags=re.MULTILINE)
    return {path: text.strip() + "\n" for path, text in zip(parts[1::2], parts[2::2], strict=True)}


def repositories(doc):
    """The files of the base, of the bad head and of the good one."""
    bad, good = example(doc, "Bad"), example(doc, "Good")
    has_apps = any(path.startswith("app") for path in bad | good)
    before = cluster() | ({} if has_apps else {"apps/README.md": ""}) | example(doc, "Before")
    return before | {"apps/README.md": ""}, before | bad, before | bad | good


def marks(doc):
    """The findings that the example promises, each as path, line, severity and whether it has a fix."""
    return {
        (path, number, mark[1], bool(mark[2]))
        for path, text in repositories(doc)[1].items()
        for number, line in enumerate(text.splitlines(), start=1)
        if (mark := MARK.search(line))
    }


@pytest.mark.parametrize("rule", sorted(DOCS))
def test_bad_example_gives_the_marked_findings_and_good_one_none(rule, hosts):  # noqa: F811
    doc, access = DOCS[rule], hosts.access
    if GIT_HOST in doc:
        web = hosts.web()
        web.add_commit("vendor/operator", {"account.yaml": manifest("ServiceAccount", "operator")}, tag="v1.2.0")
        doc = doc.replace(GIT_HOST, web.url)
    base, bad, good = repositories(MARK.sub("", doc))

    found = [each for each in check(bad, base, access=access()).findings if each.rule == rule]

    assert found
    assert places(check(good, base, access=access()).findings) == []
    if not marks(doc):
        return
    assert {(each.path, each.line, each.severity, bool(each.fix)) for each in found} == marks(doc)
    if any(each.fix for each in found):
        fixed = fixed_files(tree(bad), tree(base), Context(access=access()))
        assert bad | {path: data.decode() for path, data in fixed.items()} == good


def test_rules_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == rules_page(DOCS), "run `make docs`"
