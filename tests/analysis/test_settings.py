import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

from bot.report.markdown.summary import summary, title
from tests.repos import check, cluster, flux_kustomization, found, manifest, rendered

SETTINGS = ".preflux.yaml"
ACCOUNT = manifest("ServiceAccount", "job", None)
FAULTY = cluster() | {"apps/a.yaml": ACCOUNT}
CLEAN = cluster() | {"apps/a.yaml": manifest("ServiceAccount", "job")}
ERROR = "error missing-namespace apps/a.yaml:4"
OFF = {SETTINGS: "rules:\n  missing-namespace: off\n"}


def test_the_schema_is_a_json_schema():
    assert (
        Draft202012Validator.check_schema(json.loads(files("bot.core.settings").joinpath("schema.json").read_bytes()))
        is None
    )


@pytest.mark.parametrize(
    "text", [OFF[SETTINGS], '\ufeff---\r\nrules: {missing-namespace: "off"}', OFF[SETTINGS].encode("utf-16")]
)
def test_a_rule_that_is_off_is_never_silent(text):
    report = check(FAULTY | {SETTINGS: text})
    assert not report.findings
    assert [str(each.reason) for each in report.unchecked] == [
        "the rule `missing-namespace` is off, and has 1 to report"
    ]


def test_a_rule_can_be_a_warning():
    assert found(FAULTY | {SETTINGS: "rules: {missing-namespace: warning}"}) == [ERROR.replace("error", "warning")]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("rules: {}\nrule: {}\n", 2, "no setting `rule`; did you mean `rules`?"),
        ("rules:\n  missing-namespaces: off\n", 2, "did you mean `missing-namespace`?"),
        ("rules:\n  invalid-settings: off\n", 2, "no rule `invalid-settings` to set"),
        ("rules:\n  remote-base: never\n", 2, "must be off, warning or error"),
        ("versions:\n  flux: latest\n", 2, "must be a version such as 2.8"),
        ("entries:\n  - clusters/prod\n  - clusters/gone\n", 3, "no directory `clusters/gone`"),
        ("entries: clusters/prod\n", 1, "must be a list"),
        ("clusters:\n  clusters/prod:\n    flux: 2.8\n", 3, "no setting `clusters.clusters/prod.flux`"),
        ("rules: {}\nrules: {}\n", 2, "`rules` is repeated"),
        ("rules: {}\n\tentries: []\n", 2, "not valid YAML"),
        ("```yaml\nrules: {}\n```\n", 1, "Markdown code fence"),
        ("just words\n", 1, "must be a mapping"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(text, line, words):
    (finding,) = check(CLEAN | {SETTINGS: text}).findings
    assert (finding.severity, finding.rule, finding.line) == ("error", "invalid-settings", line)
    assert words in str(finding.message)


def test_a_change_cannot_excuse_itself():
    assert found(FAULTY | OFF, CLEAN) == [ERROR]
    assert found(FAULTY | {SETTINGS: "entries: [docs]", "docs/x": ""}, CLEAN) == [ERROR]
    assert found(FAULTY | OFF, CLEAN | OFF) == []


def test_a_change_can_repair_the_settings():
    assert found(CLEAN | OFF, CLEAN | {SETTINGS: "rules: ["}) == []


def test_a_cluster_that_moves_with_its_entry_is_still_checked():
    def at(directory):
        return {f"{directory}/apps.yaml": flux_kustomization(), SETTINGS: f"entries: [{directory}]"}

    assert found(at("new") | {"apps/a.yaml": ACCOUNT}, at("old") | {"apps/x": ""}) == [ERROR]


def test_versions_are_read_as_written_and_a_cluster_has_its_own():
    role = manifest("ClusterRole", "a_b", None, api_version="rbac.authorization.k8s.io/v1")
    text = "versions: {flux: 2.10}\nclusters:\n  ./clusters/old/: {versions: {flux: v2.1.2}}"
    (finding,) = check(cluster("old") | cluster("new") | {"apps/a.yaml": role, SETTINGS: text}).findings
    assert (finding.severity, finding.clusters) == ("error", ("clusters/old",))


def test_variables_fill_in_for_what_git_does_not_show():
    spec = "postBuild: {substitute: {A: git}}"
    files = cluster(spec=spec, flux="2.9.0") | {"apps/a.yaml": manifest("ServiceAccount", "${A}-${B}-${C}")}
    assert [each.rule for each in check(files).errors] == ["unset-variable"] * 2
    files[SETTINGS] = "variables: {A: stated, B: stated, C: }"
    assert found(files) == []
    assert "ServiceAccount/git-stated-${C}" in rendered(files)


@pytest.mark.parametrize("line", ["  name: job  # %s\n", "  # %s\n  # more words\n  name: job\n"])
def test_a_comment_with_a_reason_excuses_one_finding_and_the_title_counts_it(line):
    def commented(comment):
        return FAULTY | {"apps/a.yaml": ACCOUNT.replace("  name: job\n", line % comment)}

    excused = commented("preflux: ignore[missing-namespace] a webhook adds it")
    report = check(excused, CLEAN)
    assert not report.findings
    assert "1 ignored by comment" in title(report)
    assert "a webhook adds it" in summary(report)
    assert "ignored" not in title(check(excused, excused))
    for useless in ("preflux: ignore[missing-namespace]", "preflux: ignore[invalid-name] another rule"):
        assert [each.rule for each in check(commented(useless)).findings] == ["missing-namespace"]
