import pytest

from bot.core.analysis.context import Context
from bot.core.commands.doctor.local import check_repository
from bot.core.errors import PrefluxError
from bot.report.json_format import as_json
from bot.report.markdown.summary import as_markdown
from bot.report.text.doctor import doctor_text
from tests.charts.releases import local
from tests.cli.running import preflux, write
from tests.repos import check, cluster, deployment, found, manifest, places, tree
from tests.settings.houses import LISTED, binding, house, organisation, organisation_files, policy, web

BASE = cluster() | web("1")
BROKEN = ["error house-rule apps/web.yaml:15"]
LOCKED = "locked: [house-rule/no-latest]\n"
WAYS_ROUND = [
    ("rules: {house-rule: 'off'}", ""),
    ("rules: {house-rule/no-latest: warning}", ""),
    ("paths: {apps: {rules: {house-rule: 'off'}}}", ""),
    ("clusters: {'*': {rules: {house-rule: 'off'}}}", ""),
    ("advisory: true", ""),
    ("entries: [other]", ""),
    ("", "  # preflux: ignore[house-rule] a demo"),
]


@pytest.mark.parametrize("lock", ["", LOCKED, "locked: [house-rule]"])
@pytest.mark.parametrize(("settings", "comment"), WAYS_ROUND)
def test_a_repository_overrides_a_default_but_no_lock(lock, settings, comment, tmp_path):
    base = BASE | {".preflux.yaml": settings, "other/a.yaml": manifest("ConfigMap", "a")}
    check(base, organisation=organisation(), cache=tmp_path)

    report = check(base | web(comment=comment), base, organisation=organisation(lock), cache=tmp_path)

    assert (places(report.errors) if not report.is_advisory else []) == (BROKEN if lock else [])


@pytest.mark.parametrize(
    "files",
    [
        {".preflux.yaml": "rules: ["},
        house(policy(expression="true") + binding("Warn")),
        house(binding("Warn")),
        {".preflux.yaml": "rules: {unknown-field: 'off'}"},
    ],
)
def test_neither_a_broken_file_nor_a_namesake_nor_a_second_fault_hides_a_locked_policy(files):
    head = {"apps/web.yaml": web()["apps/web.yaml"] + "  junk: 1\n"}

    assert BROKEN[0] in found(BASE | files | head, BASE | files, organisation=organisation(LOCKED))


def test_only_what_is_locked_holds_outside_the_entries_and_under_advisory():
    base = BASE | {".preflux.yaml": "entries: [other]", "other/a.yaml": manifest("ConfigMap", "a")}
    advisory, fault = BASE | {".preflux.yaml": "advisory: true"}, {"apps/a.yaml": manifest("ConfigMap", "a", None)}

    assert found(base | fault, base, organisation=organisation(LOCKED)) == []
    assert check(advisory | fault, advisory, organisation=organisation(LOCKED)).is_advisory


@pytest.mark.parametrize(("lock", "count"), [("", 0), ("missing-reference", 1), ("external", 1)])
def test_external_does_not_silence_a_locked_rule(lock, count):
    files = BASE | {".preflux.yaml": "external: ['*/*']", "apps/job.yaml": manifest("ServiceAccount", "reporter")}
    files |= {"apps/web.yaml": deployment(pod="serviceAccountName: reportr")}

    assert len(found(files, organisation=organisation(f"locked: [{lock}]"))) == count


@pytest.mark.parametrize(
    ("own", "lock", "count"), [("", "", 1), ("strict: false", "", 0), ("strict: false", "unchecked-change", 1)]
)
def test_a_switch_is_a_default_unless_it_is_locked(own, lock, count):
    base, thing = BASE | {".preflux.yaml": own}, {"apps/a.yaml": manifest("Thing", "a", api_version="example.com/v1")}

    assert len(found(base | thing, base, organisation=organisation(f"strict: true\nlocked: [{lock}]"))) == count


@pytest.mark.parametrize(
    ("own", "comment"), [("rules: {unchecked-change: 'off'}", ""), ("", "  # preflux: ignore[unchecked-change] a demo")]
)
def test_locking_strict_locks_its_rule(own, comment):
    base = BASE | {".preflux.yaml": own}
    head = base | {"apps/a.yaml": manifest("Thing", f"a{comment}", api_version="example.com/v1")}

    assert found(head, base, organisation=organisation("strict: true\nlocked: [strict]")) == [
        "error unchecked-change apps/a.yaml:4"
    ]


def test_a_spent_budget_is_listed_whichever_other_policies_are_off():
    costly = "lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))"
    text = "---\n".join([*(policy(name, costly) for name in "abc"), policy()])
    base = BASE | web("1", name="a") | {".preflux.yaml": "rules: {house-rule: 'off'}"}

    report = check(base | web(), base, organisation=organisation(LOCKED, text))

    assert (report.coverage.changed, report.coverage.checked) == (1, 0)


@pytest.mark.parametrize(("level", "expected"), [("", "warning"), ("rules: {house-rule/no-latest: error}", "error")])
def test_the_organisations_level_outweighs_a_doubt_that_a_change_brings(level, expected):
    template = '{{ $_ := lookup "v1" "Secret" "a" "b" }}\n' + web()["apps/web.yaml"]
    head = local("", {"templates/web.yaml": template})

    assert [each.severity for each in check(head, cluster(), organisation=organisation(LOCKED + level)).findings] == [
        expected
    ]


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_second_breach_is_new_and_the_report_says_whose_settings_hold(is_hidden):
    head = {"apps/web.yaml": web()["apps/web.yaml"] + "        - {name: second, image: 'b:latest'}\n"}

    report = check(BASE | head, BASE | web(), organisation=organisation(is_hidden=is_hidden))

    assert (len(report.errors), ".github/preflux.yaml" in str(report.assumptions)) == (1, not is_hidden)


def test_a_repository_adds_policies_and_may_raise_a_locked_level():
    own = house(policy("few", "object.spec.replicas > 1"), "rules: {house-rule/no-latest: error}")
    theirs = organisation(LOCKED + "rules: {house-rule: warning}")

    assert [each.partition(":")[0] for each in found(own | web(), organisation=theirs)] == [
        "error house-rule apps/web.yaml",
        "warning house-rule apps/web.yaml",
    ]


MISTAKES = [
    ("locked: [missing-namespce]", None, "preflux.yaml:2"),
    ("locked: [house-rule/canary]", None, "preflux.yaml:2"),
    ("canary: [", None, "preflux.yaml:"),
    ("entries: [canary]", None, "preflux.yaml:2"),
    ("", policy("canary", "1 +"), "rule.yaml:9"),
]


@pytest.mark.parametrize(("settings", "text", "place"), MISTAKES)
def test_a_mistake_is_no_verdict_and_an_error_in_its_own_repository(settings, text, place):
    with pytest.raises(PrefluxError, match=place):
        check(BASE, organisation=organisation(settings, text))
    with pytest.raises(PrefluxError, match=r"so the reason is not shown; tell whoever maintains them$"):
        check(BASE, organisation=organisation(settings, text, is_hidden=True))

    assert [place in each for each in found(organisation_files(settings, text), organisation_files(""))] == [True]


def test_a_public_report_is_held_to_private_settings_and_shows_nothing_of_them(tmp_path):
    settings = "variables: {WHO: canary}\nschemas: [canary]\npaths: {'*': {rules: {house-rule/canary: error}}}\n"
    text = policy("canary").replace("Pin the", "canary") + binding("Warn", "canary")
    text += "---\n" + policy("canary-2", "request.userInfo.username == 'canary'")
    base = BASE | cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: by-hand}]}")
    head = base | web() | {"apps/a.yaml": manifest("ConfigMap", "a", body="data: {who: '${WHO}'}\n")}

    def report(is_hidden):
        return check(head, base, organisation=organisation(settings, text, is_hidden=is_hidden), cache=tmp_path)

    shown, hidden = report(False), report(True)

    assert ("canary" in as_json(shown), places(hidden.errors)) == (True, ["error house-rule apps/web.yaml:4"])
    assert [word for word in ("canary", "rule.yaml") if word in repr(hidden) + as_markdown(hidden)] == []
    assert any("private house rule" in str(each.reason) for each in hidden.unchecked)


def test_the_command_line_reads_the_same_files(tmp_path):
    home, repo = write(tmp_path / ".github", organisation_files(LOCKED)), write(tmp_path / "repo", BASE | web())

    run = preflux("check", repo, "--organisation", home / ".github/preflux.yaml")
    absent = preflux("check", repo, "--organization", home / "preflux.yaml")

    assert (run.returncode, "error[house-rule]" in run.stdout) == (1, True)
    assert (absent.returncode, "No such file" in absent.stderr) == (2, True)


def test_doctor_says_where_each_setting_comes_from():
    own = LISTED + "rules: {house-rule/no-latest: 'off'}\nstrict: false\nvariables: {TOKEN: hunter2}\n"
    files = house(policy("mine") + binding("Warn", "mine")) | {".preflux.yaml": own}
    theirs = organisation(LOCKED + "strict: true\nversions: {flux: '2.8'}\n")

    text = doctor_text(check_repository(tree(files), Context(organisation=theirs))).replace("`", "")

    assert "versions.flux is 2.8, from the organisation's .github/preflux.yaml" in text
    assert ("strict is false, from .preflux.yaml" in text, "strict is true" in text) == (True, False)
    assert "rules.house-rule/no-latest is off in .preflux.yaml, but the organisation has locked it" in text
    assert "the house rule no-latest denies, from the organisation's rules/rule.yaml" in text
    assert ("the house rule mine warns, from house-rules/rule.yaml" in text, "hunter2" in text) == (True, False)
