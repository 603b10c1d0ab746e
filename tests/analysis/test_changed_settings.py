"""A change to the settings is shown, and can tighten its own verdict. A message stays true at any level."""

import pytest

from bot.report.markdown.summary import summary, title
from bot.report.text.summary import as_text
from tests.repos import check, cluster, found, manifest

SETTINGS = ".preflux.yaml"
GOOD = manifest("ConfigMap", "good")
CLEAN = cluster() | {"apps/good.yaml": GOOD}
FAULTY = CLEAN | {"apps/a.yaml": manifest("ServiceAccount", "job", None)}
CLAIM = manifest(
    "PersistentVolumeClaim",
    "data",
    body="spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n",
)
REMOVED_IN_1_32 = manifest(
    "PriorityLevelConfiguration", "a", None, "spec: {type: Exempt}\n", "flowcontrol.apiserver.k8s.io/v1beta3"
)
REMOVAL = "error unserved-api apps/level.yaml:1"


def kubernetes(version, template="versions: {kubernetes: '%s'}\n"):
    return {SETTINGS: template % version}


def level(rule, name):
    return {SETTINGS: f"rules: {{{rule}: '{name}'}}\n"}


@pytest.mark.parametrize(
    "template", ["versions: {kubernetes: '%s'}\n", "clusters: {clusters/prod: {versions: {kubernetes: '%s'}}}\n"]
)
def test_raising_a_version_tries_the_upgrade_whatever_the_cache_holds(tmp_path, template):
    base = CLEAN | {"apps/level.yaml": REMOVED_IN_1_32} | kubernetes("1.31")
    assert not check(base, cache=tmp_path).errors
    head = base | kubernetes("1.34", template)
    (error,) = check(head, base, cache=tmp_path).errors
    assert (error.rule, error.path) == ("unserved-api", "apps/level.yaml")
    assert "the versions that the change sets" in str(error.notes[-1])
    assert error.fix
    assert not check(base, cache=tmp_path).errors
    assert found(head | {"apps/level.yaml": REMOVED_IN_1_32.replace("v1beta3", "v1")}, base) == []


def test_other_versions_excuse_nothing_and_repeat_nothing():
    base = CLEAN | kubernetes("1.34")
    for settings in (kubernetes("1.31"), {SETTINGS: None}):
        assert found(base | {"apps/level.yaml": REMOVED_IN_1_32} | settings, base) == [REMOVAL]
    assert found(FAULTY | kubernetes("1.33"), base) == ["error missing-namespace apps/a.yaml:4"]
    assert found(FAULTY | kubernetes("1.33"), FAULTY | kubernetes("1.34")) == []


def test_lowering_flux_must_pass_too():
    role = {"apps/a.yaml": manifest("ClusterRole", "a_b", None, api_version="rbac.authorization.k8s.io/v1")}
    head, base = (CLEAN | role | {SETTINGS: f"versions: {{flux: '{it}'}}"} for it in ("2.1", "2.9"))
    assert [each.rule for each in check(head, base).errors] == ["unreadable-name"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("off", "warning", "warning"),
        ("warning", "error", "error"),
        ("error", "off", "error"),
        ("warning", "off", "warning"),
    ],
)
def test_the_higher_level_counts(before, after, expected):
    head, base = FAULTY | level("missing-namespace", after), CLEAN | level("missing-namespace", before)
    assert found(head, base) == [f"{expected} missing-namespace apps/a.yaml:4"]


def test_settings_that_do_not_parse_tighten_nothing():
    base = FAULTY | level("missing-namespace", "off")
    assert [each.rule for each in check(base | {SETTINGS: "rules: ["}, base).findings] == ["invalid-settings"]


def test_a_change_can_end_an_advisory_check_and_cannot_start_one():
    advisory = CLEAN | {SETTINGS: "advisory: true\n"}
    pairs = [(advisory, advisory), (advisory, CLEAN), (CLEAN, advisory)]
    assert [check(head, base).is_advisory for head, base in pairs] == [True, False, False]


def test_the_summary_shows_what_changes_but_no_value_of_a_variable():
    head = "rules: {remote-base: 'off'}\nversions: {kubernetes: '1.34'}\nvariables: {TOKEN: hunter2}\n"
    report = check(
        CLEAN | {SETTINGS: head + "schemas: ['https://me:hunter2@example.com']\n"}, CLEAN | kubernetes("1.31")
    )

    assert title(report) == "No new faults · settings changed · no object changed"
    for text in (summary(report), as_text(report)):
        assert "`rules.remote-base` is set to `off`, which counts only once this is merged" in text
        assert "`versions.kubernetes` goes from `1.31` to `1.34`" in text
        assert "`variables` changes in `TOKEN`" in text
        assert "hunter2" not in text
    assert not check(FAULTY | kubernetes("1.31"), CLEAN | kubernetes("1.31")).settings_changes


def test_a_warning_that_is_raised_does_not_say_that_flux_fails():
    head = CLEAN | level("deleted-data", "error")
    report = check(head, head | {"apps/claim.yaml": CLAIM})

    assert [each.rule for each in report.errors] == ["deleted-data"]
    assert "fail" not in (as_text(report) + summary(report)).lower()


def test_an_error_that_is_lowered_still_says_that_flux_fails_also_from_the_cache(tmp_path):
    files = FAULTY | level("missing-namespace", "warning")
    for _ in range(2):
        report = check(files, cache=tmp_path)
        assert not report.errors
        assert "Flux will fail to apply" in as_text(report)
        assert "Flux will fail to apply" in summary(report)
