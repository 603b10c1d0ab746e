"""The examples in the rules' docstrings are true, and the rules page is made of them."""

import re
from textwrap import dedent

import pytest

from bot.core.rules.registry import DOCS
from bot.report.rule_docs import rules_page
from scripts.rules_page import PAGE
from tests.hosts import hosts  # noqa: F401
from tests.repos import check, cluster, manifest, places

GIT_HOST = "https://git.example.com"


def example(rule, heading):
    section = re.search(rf"^{heading}:\n\n((?:(?: {{4}}.*)?(?:\n|\Z))+)", DOCS[rule], re.MULTILINE)
    parts = re.split(r"^# ([\w./-]*\.\w+)\n", dedent(section[1]) if section else "", flags=re.MULTILINE)
    return {path: text.strip() + "\n" for path, text in zip(parts[1::2], parts[2::2], strict=True)}


@pytest.mark.parametrize("rule", sorted(DOCS))
def test_bad_example_is_found_and_good_one_passes(rule, hosts):  # noqa: F811
    bad, good = example(rule, "Bad"), example(rule, "Good")
    if GIT_HOST in DOCS[rule]:
        web = hosts.web()
        web.add_commit("vendor/operator", {"account.yaml": manifest("ServiceAccount", "operator")}, tag="v1.2.0")
        bad, good = ({path: text.replace(GIT_HOST, web.url) for path, text in each.items()} for each in (bad, good))
    has_apps = any(path.startswith("app") for path in bad | good)
    before = cluster() | ({} if has_apps else {"apps/README.md": ""}) | example(rule, "Before")
    base = before | {"apps/README.md": ""}

    assert rule in {each.rule for each in check(before | bad, base, access=hosts.access()).findings}
    assert places(check(before | bad | good, base, access=hosts.access()).findings) == []


def test_rules_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == rules_page(DOCS), "run `make docs`"
