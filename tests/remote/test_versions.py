import json
import random

import pytest

from bot.core.remote.versions import matching, newest_first, parse_constraint, satisfies
from tests.hosts import helm

OPERATORS = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"]
VERSIONS = [
    *(f"{major}.{minor}.{patch}" for major in (0, 1, 2) for minor in (0, 1, 2) for patch in (0, 1, 2)),
    *(f"{core}-{pre}" for core in ("0.0.0", "1.0.0", "1.1.1") for pre in ("0", "2", "10", "rc", "rc.1", "RC")),
    *("v1.1.1", "1.1.1+build", "1.1", "v2", "01.1.0", "1.10.0"),
]


def constraints(seed, count):
    pick = random.Random(seed).choice

    def bound():
        numbers = ".".join(pick("000111122xX*") for _ in range(pick([1, 2, 3, 3])))
        return pick(["", "", "v"]) + numbers + pick(["", "", "", "", "-0", "-rc", "-rc.1", "+build"])

    def term():
        return pick([pick(OPERATORS) + pick(["", " "]) + bound()] * 8 + [f"{bound()} - {bound()}"])

    return [term() + pick(["", "", pick([" ", ",", " , ", " || ", "||"]) + term()]) for _ in range(count)]


def ask_helm(directory, ranges):
    (directory / "templates").mkdir(exist_ok=True)
    (directory / "Chart.yaml").write_text("apiVersion: v2\nname: ranges\nversion: 1.0.0\n")
    (directory / "values.yaml").write_text(json.dumps({"ranges": ranges, "versions": VERSIONS}))
    (directory / "templates/answers.yaml").write_text(
        "answers:{{ range $range := .Values.ranges }}\n- x{{ range $.Values.versions }}"
        "{{ semverCompare $range . | ternary 1 0 }}{{ end }}{{ end }}"
    )
    return [line[3:] for line in helm(directory, "template", directory).splitlines() if line.startswith("- x")]


def test_ranges_accept_what_they_accept_in_helm(tmp_path):
    ranges = list(filter(parse_constraint, constraints(1, 400)))
    assert len(ranges) > 390
    ours = {each: "".join(str(int(satisfies(version, each))) for version in VERSIONS) for each in ranges}
    assert ours == dict(zip(ranges, ask_helm(tmp_path, ranges), strict=True))


@pytest.mark.parametrize("text", ["", "latest", "==1.0.0", "1.2.3.4", ">=1,", "1 ||", ">1<2", "1.0.0-01", "1x"])
def test_what_helm_refuses_is_no_range(tmp_path, text):
    assert parse_constraint(text) is None
    with pytest.raises(AssertionError, match="constraint"):
        ask_helm(tmp_path, [text])


def test_flux_chooses_only_among_versions_of_three_parts():
    offered = ["latest", "1.9.0", "v1.10.0", "1.11", "1.10.0-rc.1"]
    assert matching(offered, "1.x") == ("v1.10.0", "1.9.0")
    assert newest_first(offered) == ("1.11", "v1.10.0", "1.10.0-rc.1", "1.9.0", "latest")
