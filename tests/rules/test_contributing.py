"""The worked example in CONTRIBUTING.md works."""

import re
from pathlib import Path
from textwrap import dedent

from bot.core.analysis import checks
from bot.core.rules.registry import WHY
from tests.repos import cluster, fixed, found


def test_the_worked_example_finds_and_fixes_its_fault(monkeypatch):
    page = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    module = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], module)
    monkeypatch.setattr(checks, "RULES", (*checks.RULES, rule := module["RULE"]))
    monkeypatch.setitem(WHY, rule.name, rule.why)
    bad, good = map(dedent, re.findall(r"# apps/report.yaml\n((?: {4}.*\n)+)", module["__doc__"]))

    assert found(cluster() | {"apps/report.yaml": bad}) == ["warning suspended-job apps/report.yaml:5"]
    assert fixed(cluster() | {"apps/report.yaml": bad}) == {"apps/report.yaml": good}
    assert found(cluster() | {"apps/report.yaml": good}) == []
