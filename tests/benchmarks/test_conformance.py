import sqlite3
from collections import Counter
from random import Random

import pytest
import yaml

from benchmarks.conformance import mistakes
from benchmarks.conformance.answers import Answers
from benchmarks.conformance.display import account, table
from benchmarks.conformance.mistakes import MUTATORS, Mistake, make_mistakes
from benchmarks.conformance.prediction import Prediction, Predictor, Remark
from benchmarks.conformance.repository import MANIFEST
from benchmarks.conformance.routes import ask
from benchmarks.conformance.samples import Sample, samples
from benchmarks.conformance.scoring import Result, Score, Trial
from benchmarks.conformance.truth import Fate, Truth, truth_of

SERVICE = Sample("""\
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: storefront
  annotations:
    weight: "10"
spec:
  ports:
    - name: http
      port: 80
""")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {pin: '1234'}\n"
INVALID = 'Service/a/b dry-run failed (Invalid): Service "b" is invalid: '
CUSTOM = 'Alert/a/b dry-run failed (Invalid): Alert.notification.toolkit.fluxcd.io "b" is invalid: '


def edits(mutator, name):
    """All that the mutator makes of the last entry with this key, as the text and its lines from 1."""
    site = [each for each in SERVICE.sites if each.key and each.name == name][-1]
    made = (edit for seed in range(60) for edit in mutator(SERVICE, site, Random(seed)))
    return {text: [line + 1 for line in lines] for text, lines in made}


def changed(old, new):
    assert old in SERVICE.text
    return SERVICE.text.replace(old, new)


@pytest.mark.parametrize(
    ("mutator", "name", "old", "new", "lines"),
    [
        (mistakes.shift, "port", "      port", "    port", [11]),
        (mistakes.shift, "annotations", "  annotations:\n    weight", "annotations:\n  weight", [6, 7]),
        (mistakes.drop, "namespace", "  namespace: storefront\n", "", [3, 4, 5, 6]),
        (mistakes.drop, "name", "- name: http\n      port", "- port", [10]),
        (mistakes.drop, "port", "port: 80", "port 80", [11]),
        (mistakes.repeat, "name", "name: http\n", "name: http\n      name: http\n", [10, 11]),
        (mistakes.retype, "weight", '"10"', "10", [7]),
        (mistakes.retype, "port", "80", '"80"', [11]),
        (mistakes.retype, "ports", "- name", "  name", [9, 10, 11]),
        (mistakes.misspell, "ports", "ports", "port", [9]),
        (mistakes.misspell, "namespace", "storefront", "Storefront", [5]),
        (mistakes.bad_value, "port", "80", "80000", [11]),
        (mistakes.bad_value, "weight", '"10"', '"-1"', [7]),
    ],
)
def test_a_mutator_makes_its_mistake_and_knows_the_lines(mutator, name, old, new, lines):
    assert edits(mutator, name)[changed(old, new)] == lines


def test_a_seed_fixes_the_mistakes_and_a_larger_count_adds_to_them():
    assert make_mistakes(7, 80)[:40] == make_mistakes(7, 40) != make_mistakes(8, 40)


def test_mistakes_are_distinct_and_cover_every_class_and_many_kinds():
    made = make_mistakes(3, 500)
    assert len({each.text for each in made} - {sample.text for sample in samples()}) == 500
    assert Counter(each.sort for each in made).keys() == MUTATORS.keys()
    assert len({each.sample.kind for each in made}) >= 30


def test_no_edit_lies_outside_the_lines_of_its_mistake():
    for each in make_mistakes(4, 500):
        lines, before = each.text.splitlines(keepends=True), each.sample.text
        assert before.startswith("".join(lines[: each.lines.start - 1]))
        assert before.endswith("".join(lines[each.lines.stop - 1 :]))


@pytest.mark.parametrize(
    ("complaint", "fate"),
    [
        (None, Fate.APPLIES),
        ("kustomize build failed: accumulating resources: MalformedYAMLError", Fate.BUILD),
        ("kustomize build failed: recovered from kustomize build panic: nil map", Fate.BUILD),
        ("panic: runtime error", Fate.UNKNOWN),
        ("Service/a/b dry-run failed: failed to create typed patch object: expected list", Fate.SCHEMA),
        ('Servic/a/b dry-run failed: no matches for kind "Servic" in version "v1"', Fate.SCHEMA),
        (INVALID + 'spec.type: Unsupported value: "x"', Fate.SCHEMA),
        (INVALID + "spec.ports[0].port: Invalid value: 0: must be between 1 and 65535", Fate.SCHEMA),
        (INVALID + '[spec.a: Not found: "x", spec.ports[0].port: Required value]', Fate.SCHEMA),
        (INVALID + "spec.externalName: Required value", Fate.BEYOND_SCHEMA),
        (INVALID + "spec.ports[0].port: Invalid value: 80000: must be between 1 and 65535", Fate.BEYOND_SCHEMA),
        ("Service/b namespace not specified: the server could not find the requested resource", Fate.BEYOND_SCHEMA),
        (CUSTOM + 'spec: Invalid value: "object": a rule of the definition', Fate.SCHEMA),
        (CUSTOM + 'metadata.name: Invalid value: "B"', Fate.BEYOND_SCHEMA),
    ],
)
def test_a_failure_is_sorted_by_the_real_words(complaint, fate):
    assert truth_of(SERVICE.text, complaint, {"port"}).fate is fate


@pytest.mark.parametrize(
    "manifest",
    [
        changed("apiVersion", "apiversion"),
        changed('annotations:\n    weight: "10"', "labels: {weight: 10}"),
        changed('annotations:\n    weight: "10"', "labels: {a: b, a: b}"),
        changed('annotations:\n    weight: "10"', "labels: [a]"),
    ],
)
def test_where_the_cli_and_the_controller_differ_only_a_failed_build_counts(manifest):
    assert truth_of(manifest, None, set()).fate is Fate.UNKNOWN
    assert truth_of(manifest, "kustomize build failed: repeated key", set()).fate is Fate.BUILD


class RecordingCluster:
    def __init__(self):
        self.diffed = []

    def kustomize_build(self, manifest):
        return manifest, None

    def flux_diff(self, manifest):
        self.diffed.append(manifest)
        return "refused" if "80000" in manifest else None


def test_a_secret_gets_past_the_masking_of_the_cli():
    cluster = RecordingCluster()
    ask(cluster, SECRET)
    carrier = yaml.safe_load(cluster.diffed[0])
    assert (carrier["kind"], carrier["items"]) == ("Carrier", [yaml.safe_load(SECRET)])


def test_each_manifest_is_asked_about_once():
    cluster = RecordingCluster()
    answers = Answers(sqlite3.connect(":memory:"), lambda: cluster)
    manifests = [SERVICE.text, changed("80", "80000")]
    assert [answers.complaint(each) for each in manifests * 2] == [None, "refused"] * 2
    assert cluster.diffed == manifests


def remark(line=11, severity="error", path=MANIFEST, reference=False):
    return Remark(severity, "some-rule", path, range(line, line + 1), "it is wrong", reference)


def trial(fate, *remarks, crash="", text=None):
    mistake = Mistake(5, "bad-value", SERVICE, text or changed("80", "80000"), range(11, 12))
    return Trial(mistake, Truth(fate, "the server's words"), Prediction(remarks, crash))


@pytest.mark.parametrize(
    ("tried", "result"),
    [
        (trial(Fate.SCHEMA, remark(2), remark(11)), Result.RIGHT_LINE),
        (trial(Fate.SCHEMA, remark(10), remark(11, "warning")), Result.WRONG_LINE),
        (trial(Fate.BUILD, remark(path="apps/kustomization.yaml")), Result.WRONG_LINE),
        (trial(Fate.BEYOND_SCHEMA, remark(severity="warning")), Result.MISS),
        (trial(Fate.APPLIES, remark(severity="warning")), Result.PASSED),
        (trial(Fate.APPLIES, remark(reference=True)), Result.NEVER_READY),
        (trial(Fate.APPLIES, remark(reference=True), remark()), Result.FALSE_ERROR),
        (trial(Fate.APPLIES, remark(reference=True), text=SERVICE.text), Result.FALSE_ERROR),
        (trial(Fate.UNKNOWN, remark()), Result.NO_VERDICT),
        (trial(Fate.UNKNOWN, crash="KeyError"), Result.CRASH),
    ],
)
def test_the_two_verdicts_are_compared(tried, result):
    assert tried.result is result


def test_each_goal_is_met_at_its_threshold_and_not_below():
    right, wrong, miss = trial(Fate.SCHEMA, remark()), trial(Fate.SCHEMA, remark(1)), trial(Fate.SCHEMA)
    assert Score([right] * 49 + [miss]).shortfalls() == []
    assert Score([right] * 48 + [miss]).shortfalls() == ["fewer than 98% caught"]
    assert Score([right] * 19 + [wrong]).shortfalls() == []
    assert Score([right] * 18 + [wrong]).shortfalls() == ["fewer than 95% at the right line"]
    assert Score([right, trial(Fate.APPLIES, remark())]).shortfalls() == ["a false error"]
    assert Score([right, trial(Fate.APPLIES, crash="KeyError")]).shortfalls() == ["a crash"]


def test_the_table_counts_a_crash_as_not_caught():
    trials = [trial(Fate.BEYOND_SCHEMA, remark()), trial(Fate.BUILD, crash="KeyError"), trial(Fate.UNKNOWN)]
    row = table("Class", {"drop": trials}).splitlines()[-1]
    assert row == "| drop | 3 | 2 | 1 (50.0%) | 1 (50.0%) | 1 (100.0%) | 0 | 0 | 1 |"


def test_an_account_shows_the_diff_and_both_verdicts():
    assert account(trial(Fate.BEYOND_SCHEMA, remark(9))).splitlines() == [
        "wrong-line #5: bad-value in Service, lines 11",
        "       - name: http",
        "  -      port: 80",
        "  +      port: 80000",
        "  real (no schema shows it): the server's words",
        "  preflux error[some-rule] line 9: it is wrong",
    ]


def test_preflux_sees_the_manifest_in_its_repository():
    predictor = Predictor()
    assert predictor.predict(SERVICE.text) == Prediction()
    (error,) = predictor.predict(changed("  namespace: storefront\n", "")).errors
    assert (error.rule, error.path, error.lines) == ("missing-namespace", MANIFEST, range(4, 5))
