import pytest
from msgspec.structs import replace

from bot.core.analysis.analyse import analyse
from bot.core.rules.admission.support.denials import BoundPolicy
from bot.core.settings.read import MOST_POLICY_BYTES
from tests.charts.releases import config, gaps, local, published
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places, tree
from tests.settings.houses import EXAMPLES, LISTED, NO_LATEST, binding, house, policy, web

BROKEN = ["error house-rule apps/web.yaml:15"]
RULE = "house-rules/rule.yaml"


def test_it_stands_at_the_field_with_name_and_message_and_claims_no_failure():
    (finding,) = check(house() | web()).findings

    assert places([finding]) == BROKEN
    assert str(finding.impact) == "Deployment `web` would be deployed against the team's policy on `clusters/prod`"
    assert str(finding.message).endswith("breaks the house rule `no-latest`: `Pin the image.`")


def test_only_a_new_breach_is_reported():
    base = house() | web()
    report = check(base | web(name="new"), base)

    assert (places(report.findings), places(report.existing)) == (["error house-rule apps/new.yaml:15"], BROKEN)


def with_sidecars(*images):
    sidecars = (f"        - {{name: c{at}, image: '{image}'}}\n" for at, image in enumerate(images))
    return {"apps/web.yaml": web()["apps/web.yaml"] + "".join(sidecars)}


@pytest.mark.parametrize(
    "text",
    [policy(), EXAMPLES["house-rules/no-latest.yaml"], policy(expression=NO_LATEST + " && request.name != ''")],
)
def test_an_old_breach_in_one_container_hides_no_new_one_in_another(text, tmp_path):
    one, two = house(text) | with_sidecars("a:1"), house(text) | with_sidecars("a:1", "b:latest")

    assert [found(two, one, cache=tmp_path) for _ in range(2)] == [["error house-rule apps/web.yaml:17"]] * 2
    assert (found(one, two), found(one, house(text) | web())) == ([], [])


@pytest.mark.parametrize("rule", ["exists(c, c.name == 'proxy')", "[0].name == 'proxy'", "size() == 0"])
def test_a_rule_about_a_whole_list_is_broken_once(rule):
    base = house(policy(expression=f"object.spec.template.spec.containers.{rule}".replace(".[", "[")))

    assert (len(found(base | with_sidecars("a:1"))), found(base | with_sidecars("a:1"), base | web())) == (1, [])


@pytest.mark.parametrize("switch", ["ssa: Ignore", "reconcile: disabled"])
def test_a_switch_of_kustomize_controller_hides_no_object_of_a_chart(switch):
    marked = f"  name: web\n  annotations: {{kustomize.toolkit.fluxcd.io/{switch}}}\n"
    template = web()["apps/web.yaml"].replace("  name: web\n", marked)

    assert found(house() | local("", {"templates/web.yaml": template})) == [
        "error house-rule charts/web/templates/web.yaml:16"
    ]


@pytest.mark.parametrize(("resource", "checked"), [("deployments", 0), ("pods", 0), ("services", 1)])
def test_a_workload_among_a_charts_crds_is_not_passed_over_in_silence(resource, checked, tmp_path):
    base = house(policy(resource=resource)) | local("", config("a: b"))
    head = base | {"charts/web/crds/web.yaml": web()["apps/web.yaml"]}

    for report in (check(head, base, cache=tmp_path) for _ in range(2)):
        assert (report.coverage.checked, sum("crds/" in each for each in gaps(report))) == (checked, 1 - checked)


def test_objects_that_one_line_breaks_are_shown_as_one_and_each_is_old_or_new_by_itself():
    def retagged(*names):
        listed = f"resources: [{', '.join(f'{name}.yaml' for name in names)}]\n"
        files = {"apps/kustomization.yaml": listed + "images: [{name: example.com/main, newTag: latest}]\n"}
        return house() | files | {f"apps/{name}.yaml": deployment(name) for name in names}

    (alone,), (added,) = (check(retagged("a", "web", "z"), base).findings for base in (None, retagged("a", "web")))

    assert ("to 2 more objects" in str(alone.notes[-1]), "`z`" in str(added.message)) == (True, True)
    assert found(retagged("web"), retagged("a", "web")) == []


@pytest.mark.parametrize(("actions", "level"), [("Deny", "error"), ("Warn", "warning"), ("Audit", "warning")])
def test_a_binding_gives_the_level(actions, level):
    assert found(house(policy() + binding(actions)) | web()) == [f"{level} house-rule apps/web.yaml:15"]


def test_a_binding_narrows_it():
    narrow = binding(spec="matchResources: {objectSelector: {matchLabels: {tier: prod}}}")

    assert found(house(policy() + narrow) | web()) == []


def test_suspension_and_another_cluster_excuse_nothing():
    for spec in ("suspend: true", "kubeConfig: {secretRef: {name: other}}"):
        assert BROKEN[0] in found(house() | cluster(spec=spec) | web())


def test_a_base_that_an_unseen_overlay_may_change_gives_a_warning():
    files = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": web()["apps/web.yaml"]}

    assert found(files | {".preflux.yaml": LISTED, RULE: policy()}) == ["warning house-rule base/web.yaml:15"]


def test_it_sees_a_charts_objects_and_leads_to_the_value():
    template = deployment(namespace=None).replace("main:1", "main:{{ .Values.tag }}")
    files = house() | local("values:\n  tag: latest", {"templates/web.yaml": template, "values.yaml": "tag: v1\n"})

    assert found(files) == ["error house-rule apps/web.yaml:14"]


@pytest.mark.parametrize("bound", ["", binding(spec="paramRef: {name: most, namespace: policies}")])
def test_parameters_lie_beside_it_and_come_from_the_base(bound):
    def rule(most):
        text = policy(
            expression="object.spec.replicas <= int(params.data.most)",
            spec="paramKind: {apiVersion: v1, kind: ConfigMap}",
        )
        return text + bound + "---\n" + manifest("ConfigMap", "most", "policies", f"data: {{most: '{most}'}}\n")

    more = {"apps/web.yaml": deployment() + "  replicas: 3\n"}

    assert found(house(rule(3)) | more) == []
    assert found(house(rule(3)) | more, house(rule(2))) == ["error house-rule apps/web.yaml:16"]


@pytest.mark.parametrize(
    "excuse",
    [
        {RULE: policy(expression="true")},
        {RULE: policy() + binding("Warn")},
        {RULE: None, ".preflux.yaml": None},
        {".preflux.yaml": LISTED + "rules: {house-rule/no-latest: 'off'}"},
        {".preflux.yaml": LISTED + "paths: {apps: {rules: {house-rule: 'off'}}}"},
    ],
)
def test_a_change_cannot_excuse_itself(excuse):
    report = check(house() | web() | excuse, house())

    assert places(report.findings) == BROKEN
    assert "only once this is merged" in str(report.settings_changes[-1])


@pytest.mark.parametrize("before", [{RULE: None, ".preflux.yaml": None}, {RULE: policy(expression="true")}])
def test_a_new_or_tighter_policy_can_merge_and_says_what_it_finds(before):
    head = house(settings="strict: true\n") | web()
    report = check(head, head | before)

    assert (report.findings, report.unchecked, report.coverage.changed) == ((), (), 0)
    assert "it finds 1 object today, which will count as old, at `apps/web.yaml:15`" in str(report.settings_changes[-1])


def test_a_policy_beside_deployed_files_is_no_undeployed_manifest():
    base = cluster() | web("1") | {"apps/kustomization.yaml": "resources: [web.yaml]\n"}

    assert found(base | {".preflux.yaml": "policies: [apps/rule.yaml]\n", "apps/rule.yaml": policy()}, base) == []


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (policy(expression="object.spec.replicas <"), 9, "is not valid CEL"),
        (policy(expression="self.spec.replicas < 3"), 9, "not defined"),
        (policy(expression="object.kind.beginsWith('a')"), 9, "Kubernetes lacks"),
        (policy().replace("validations", "validation"), 8, "did you mean `validations`"),
        (policy().replace("AdmissionPolicy", "AdmisionPolicy"), 2, "there is no kind"),
        (policy(resource="Deployment"), 7, "a plural in lower case"),
        (policy(operations="create"), 7, "must be"),
        (policy(operations=""), 7, "lacks"),
        (policy(spec="paramKind: {apiVersion: v1, kind: ConfigMap}"), 11, "no `ConfigMap` lies beside"),
        (policy(spec="variables: 3"), 11, "must be"),
        (policy(spec="validations: [{expression: 'true'}]"), 11, "is repeated"),
        ("# to do\n", 1, "no file that `policies` lists holds"),
        (policy() + "---\n" + policy(), 15, "is already in"),
        (policy(expression="true") + binding(name="no-lates"), 16, "did you mean `no-latest`"),
        (policy() + binding("deny"), 16, "must be"),
        (policy().replace("  validations:", "\tvalidations:"), 8, "not valid YAML"),
    ],
)
def test_a_mistake_is_an_error_at_its_line_and_is_not_passed_over_once_merged(text, line, words):
    (finding,) = check(house(text), house()).findings
    later = check(house(text) | web(), house(text))

    assert (places([finding]), words in str(finding.message)) == ([f"error invalid-policy {RULE}:{line}"], True)
    assert (later.findings, sum("not run" in str(each.reason) for each in later.unchecked)) == ((), 1)


def test_listing_a_manifest_as_a_policy_does_not_hide_that_nothing_deploys_it():
    base = house(settings="strict: true")
    head = base | {"house-rules/web.yaml": deployment("other")}

    assert found(head, base) == ["error unchecked-change house-rules/web.yaml:1"]


def test_a_link_among_the_policies_is_an_error():
    linked = replace(tree(house()), links=frozenset({"house-rules/more.yaml"}))

    assert places(analyse(linked).findings) == ["error invalid-settings .preflux.yaml:1"]


def test_a_conflict_does_not_bring_back_older_policies():
    start = house(policy(expression="true")) | {"NOTES.md": "a\n"}
    head, tip = start | web() | {"NOTES.md": "b\n"}, house() | {"NOTES.md": "c\n"}

    assert places(analyse(tree(head), tree(tip), merge_base=tree(start)).findings) == BROKEN


def test_a_path_that_does_not_exist_is_an_error_at_its_line():
    files = house() | web() | {".preflux.yaml": "policies:\n  - ./house-rules\n  - ./other\n"}

    assert found(files) == ["error invalid-settings .preflux.yaml:3", *BROKEN]


@pytest.mark.parametrize(
    ("name", "expected"), [("house-rule", []), ("house-rule/no-latest", []), ("house-rule/x", BROKEN)]
)
def test_a_level_or_a_comment_can_name_one_policy(name, expected):
    assert found(house(settings=f"rules: {{{name}: 'off'}}") | web()) == expected
    assert found(house() | web(comment=f"  # preflux: ignore[{name}] a demo")) == expected


def test_a_misspelt_policy_and_an_unused_comment_are_warnings():
    unused = web("2", "  # preflux: ignore[house-rule/no-latest] a demo")

    assert found(house(settings="rules: {house-rule/no-lates: 'off'}")) == ["warning invalid-settings .preflux.yaml:2"]
    assert found(house() | unused, house()) == ["warning unused-ignore apps/web.yaml:15"]


def test_it_can_compare_with_the_base_and_forbid_a_deletion():
    grows = house(policy(expression="oldObject == null || object.spec.replicas >= oldObject.spec.replicas"))
    stays = house(policy(expression="false", operations="DELETE")) | web("1", name="other")
    idle = {"apps/web.yaml": deployment() + "  replicas: 0\n"}

    assert found(grows | idle, grows) == ["error house-rule apps/web.yaml:16"]
    assert found(stays | {"apps/web.yaml": None}, stays) == [f"error house-rule {RULE}:9"]


@pytest.mark.parametrize(
    "expression", ["request.userInfo.username == 'me'", "lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))"]
)
def test_what_cannot_be_run_or_costs_too_much_is_listed(expression):
    base = house(policy(expression=expression))
    report = check(base | web("2"), base)

    assert (report.findings, report.coverage.checked) == ((), 0)
    assert any("`no-latest` was not checked" in str(each.reason) for each in report.unchecked)


def test_the_cache_follows_the_policies_and_all_that_they_read(tmp_path):
    def namespace(tier):
        return {"apps/namespace.yaml": manifest("Namespace", "default", None, f"  labels: {{tier: {tier}}}\n")}

    narrow = house(policy() + binding(spec="matchResources: {namespaceSelector: {matchLabels: {tier: prod}}}"))
    steps = [
        (house(policy(expression="true")) | web(), []),
        (house() | web(), BROKEN),
        (house(), []),
        (narrow | web() | namespace("dev"), []),
        (narrow | web() | namespace("prod"), BROKEN),
        (narrow | web() | namespace("prod") | web("1", name="other"), BROKEN),
    ]

    assert [found(files, cache=tmp_path) for files, _ in steps * 2] == [expected for _, expected in steps * 2]


def examples(files):
    report = check(cluster() | EXAMPLES | {".preflux.yaml": LISTED} | files)
    assert not [each for each in report.unchecked if "house rule" in str(each.reason)]
    return {str(each.message).partition("house rule `")[2].partition("`")[0]: each.line for each in report.findings}


def labelled(text):
    return text.replace("  namespace: default\n", "  namespace: default\n  labels: {app.kubernetes.io/name: web}\n")


@pytest.mark.parametrize(
    ("image", "is_pinned"),
    [
        ("a:1", True),
        ("a", False),
        ("a:latest", False),
        ("example.com:5000/a", False),
        (f"a:latest@sha256:{'0' * 64}", True),
    ],
)
def test_the_example_no_latest(image, is_pinned):
    first = labelled(deployment(pod=f"initContainers: [{{name: first, image: '{image}'}}]"))

    assert examples({"apps/web.yaml": first}) == ({} if is_pinned else {"no-latest": 17})


@pytest.mark.parametrize(
    ("version", "is_pinned"), [("1.2.3", True), ("v1.2.3-rc.1", True), ("1.x", False), ("'>=1.2.3'", False)]
)
def test_the_example_pinned_charts(version, is_pinned):
    assert examples(published("https://charts.example.com", version)) == ({} if is_pinned else {"pinned-charts": 11})


@pytest.mark.parametrize(
    ("ref", "is_pinned"), [("{tag: 1.2.3}", True), ("{tag: latest}", False), ("{semver: 1.x}", False)]
)
def test_the_example_pinned_artifacts(ref, is_pinned):
    body = f"spec:\n  interval: 1h\n  url: oci://example.com/web\n  ref: {ref}\n"
    source = manifest("OCIRepository", "web", body=body, api_version="source.toolkit.fluxcd.io/v1")

    assert examples({"apps/source.yaml": source}) == ({} if is_pinned else {"pinned-artifacts": 9})


def test_the_example_required_labels():
    assert list(examples({"apps/web.yaml": deployment()})) == ["required-labels"]
    assert examples({"apps/web.yaml": deployment(namespace="kube-system")}) == {}


def test_a_costly_object_uses_up_no_other_kustomizations_budget(tmp_path):
    costly = "object.metadata.name == 'other' ? false : lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))"
    files = house(policy(expression=costly)) | web(name="second") | web(name="third")
    files |= {"clusters/prod/other.yaml": flux_kustomization("other", "./other"), "other/a.yaml": deployment("other")}
    cold, warm = check(files, cache=tmp_path), check(files | {"README.md": ""}, cache=tmp_path)

    assert (places(cold.findings), cold) == (["error house-rule other/a.yaml:4"], warm)


def test_a_warm_check_judges_only_what_changed_or_was_denied(tmp_path, monkeypatch):
    others = {f"other/{name}.yaml": deployment(name) for name in ("a", "b")}
    others |= {"clusters/prod/other.yaml": flux_kustomization("other", "./other")}
    files, judged, real = house() | others | {"other/b.yaml": web(name="b")["apps/b.yaml"]}, set(), BoundPolicy.verdicts
    check(files, cache=tmp_path)
    monkeypatch.setattr(
        BoundPolicy, "verdicts", lambda it, asked, *more: judged.add(asked.name) or real(it, asked, *more)
    )

    assert (found(files | web("2"), cache=tmp_path), judged) == (["error house-rule other/b.yaml:15"], {"web", "b"})


def test_policies_past_the_limit_are_an_error():
    large = house() | {"house-rules/large.yaml": "#" * MOST_POLICY_BYTES}

    assert found(large) == ["error invalid-settings .preflux.yaml:1"]
