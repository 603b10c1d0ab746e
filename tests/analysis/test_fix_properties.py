"""Seeded mistakes: a fix changes no byte outside its lines, and fixes settle."""

import random

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.commands.fix import repair
from tests.repos import cluster, deployment, manifest, tree

CONTAINER = (
    "resources:  # sized for the sale\n  limits:\n    cpu: 500m\n"
    "  requests:\n    cpu: 100m\nenvFrom:\n  - configMapRef:\n      name: env"
)
VALID = (
    "# Café 😀\n"
    + deployment(container=CONTAINER)
    + "--- # settings\n"
    + manifest("ConfigMap", "env", body='data:\n  "80": web\n  mode: "40"\n')
)
MISTAKES = [
    ("  namespace: default\n", ""),
    ("name: env", "name: the_env"),
    ("  cpu:", "cpu:"),
    ('"80"', "80"),
    ('"40"', "40"),
    ("image:", " image:"),
    ("  mode", "\tmode"),
    ("--- # settings\n", ""),
    ("envFrom", "envForm"),
]


def mistaken(seed):
    chance, text = random.Random(seed), VALID
    for right, wrong in chance.sample(MISTAKES, 2):
        text = text.replace(right, wrong)
    text = text.replace("\n", chance.choice(["\n", "\r\n"]))
    encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16"] if "---" not in text else ["utf-8", "utf-8-sig"])
    return tree(cluster() | {"apps/web.yaml": chance.choice([text, text.rstrip()]).encode(encoding)})


@pytest.mark.parametrize("seed", range(12))
def test_a_fix_changes_only_the_lines_of_its_hunks(seed):
    before = mistaken(seed)
    text = before.files["apps/web.yaml"].text
    repaired = repair(before, unsafe=True)
    after = repaired.tree.files["apps/web.yaml"].text
    removed = {line for finding in repaired.fixed for hunk in finding.fix.hunks for line in hunk.old}
    remaining = iter(after.lines)

    assert repaired.fixed
    assert after.encoding == text.encoding
    assert all(line in remaining for line in text.lines if line.rstrip("\r\n") not in removed)
    assert after.chars.count("\r\n") in (0, after.chars.count("\n"))


@pytest.mark.parametrize("seed", range(12, 24))
def test_fixes_settle(seed):
    once = repair(mistaken(seed), unsafe=True).tree
    assert not repair(once, unsafe=True).fixed
    assert not analyse(once).errors
