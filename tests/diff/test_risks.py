"""What a reviewer is told to weigh, and what only looks like it."""

import json

import pytest
from click import unstyle

from bot.core.analysis.diff.changes import Bump, Deployed
from bot.core.analysis.diff.risks.table import OF_A_BUMP
from bot.core.commands.diff import preview
from bot.core.flux.helm.rendering.value_trials import Trials
from bot.report.json_format import as_json
from bot.report.markdown.finding import in_full
from bot.report.markdown.summary import summary, title
from bot.report.text.rendered_diff import changes_as_text
from bot.report.text.summary import as_text
from tests.charts.releases import config, holder, local, published
from tests.diff.shown import actions, changes, shown
from tests.repos import check, cluster, deployment, flux_kustomization, manifest, tree

RBAC = "rbac.authorization.k8s.io/v1"
BASE = cluster() | {"apps/keep.yaml": manifest("ConfigMap", "keep")}


def risks(base, edits, kind=None):
    return [str(each.words) for each in changes(base, edits).risks if kind in (None, each.kind)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("27.0.2", "28.0.0", ["major-version"]),
        ("v1.9.0", "v1.10.0", []),
        ("9.1.0", "10.0.0", ["major-version"]),
        ("0.12.1", "0.13.0", ["major-version"]),
        ("0.12.1", "0.12.9", []),
        ("16-alpine", "17-alpine", ["major-version"]),
        ("1.x", "2.x", ["major-version"]),
        (">=1.2.0 <2.0.0", "^2.0.0", ["major-version"]),
        ("1.4.2", "1.x", []),
        ("1.2.9", "1.2", []),
        ("refs/tags/v1.0.0", "refs/tags/v2.0.0", ["major-version"]),
        ("2024.12.5", "2025.1.0", []),
        ("22.04", "24.04", []),
        ("20240101", "20250101", []),
        ("811", "812", []),
        ("main-45", "main-46", []),
        ("1234567", "0234568", []),
        ("9abcdef", "1abcdef", []),
        ("prod-9f3a-20250101", "prod-1f3a-20250102", []),
        ("2025.1.0", "2024.12.5", ["downgrade"]),
        ("2.0.0", "1.9.9", ["downgrade"]),
        ("1.2.3", "1.3.0-rc.1", ["prerelease"]),
        ("1.3.0-rc.1", "1.3.0", []),
        ("1.2.3-alpine", "1.2.4-alpine", []),
    ],
)
def test_a_step_between_versions(old, new, expected):
    bump = Bump("image", "web", old, new, ("prod",))
    assert [kind for kind, detect in OF_A_BUMP.items() if detect(bump, True)] == expected


def fleet(**tags):
    files = {}
    for name, tag in tags.items():
        files |= cluster(name, f"./{name}") | {f"{name}/web.yaml": deployment().replace("main:1", f"main:{tag}")}
    return files


@pytest.mark.parametrize(("staged", "skips"), [("1.0.0", True), ("1.1.0", False), ("1.2.0", False), ("pr-7", False)])
def test_other_clusters_versions_show_with_any_cache(tmp_path, staged, skips):
    base, head = fleet(prod="1.0.0", staging=staged), fleet(prod="1.1.0", staging=staged)
    walked = []
    cold = check(head, base, cache=tmp_path)
    warm = check(head, base, cache=tmp_path, on_build=lambda name, *_: walked.append(name))
    assert cold.changes == warm.changes == check(head, base).changes
    assert set(walked) == {"clusters/prod"}
    assert f"`1.0.0` → `1.1.0` on `clusters/prod` (elsewhere: `{staged}` on `clusters/staging`)" in summary(warm)
    document = json.loads(as_json(warm))
    assert [each["kind"] for each in document["risks"]] == ["skips-staging"] * skips
    assert document["versions"][0]["elsewhere"] == [{"version": staged, "clusters": ["clusters/staging"]}]


@pytest.mark.parametrize(
    ("bumped", "ahead", "behind", "skips"),
    [
        ("main", "", "staging", True),
        ("prod", "dev", "staging", True),
        ("prod dev", "", "staging", True),
        ("prod", "", "dev", True),
        ("prod", "staging", "dev", False),
        ("demo", "", "staging prod", False),
        ("eu", "", "us", False),
        ("pre-prod", "", "dev prod", False),
    ],
)
def test_which_clusters_are_staging_and_production(bumped, ahead, behind, skips):
    elsewhere = Deployed("1.1.0", tuple(ahead.split())), Deployed("1.0.0", tuple(behind.split()))
    bump = Bump("chart", "web", "1.0.0", "1.1.0", tuple(bumped.split()), elsewhere)
    assert bool(OF_A_BUMP["skips-staging"](bump, True)) is skips


def test_staging_may_go_first():
    assert risks(fleet(prod="1.0.0", staging="1.0.0"), fleet(staging="1.1.0")) == []


def test_another_clusters_version_from_a_secret_is_masked():
    base = fleet(prod="1.0.0", staging="${TAG}") | {
        "clusters/staging/apps.yaml": flux_kustomization(
            path="./staging", spec="postBuild: {substituteFrom: [{kind: Secret, name: s}]}"
        ),
        "clusters/staging/s.yaml": manifest("Secret", "s", "flux-system", "stringData: {TAG: 7.7.7}"),
    }
    assert "7.7.7" not in repr(changes(base, fleet(prod="1.1.0")))


def test_a_chart_that_was_not_rendered_never_reads_as_free_of_risk():
    base, head = (published("https://charts.example.com", each) for each in ("1.0.0", "1.0.1"))
    text = summary(check(head, base))
    assert text.startswith("### Risks\n\n- **Risks not known:** preflux could not see all that changes in the objects")
    assert "none of the risks" not in text


def test_a_patch_version_has_no_risk_and_a_major_one_does_not_fail():
    base = local(chart=config("a: b"))
    assert "none of the risks" in summary(check(local(chart=config("a: b"), version="1.0.1"), base))
    major = check(local(chart=config("a: b"), version="2.0.0"), base)
    assert (major.findings, title(major).split(" · ")[:2]) == ((), ["No new faults", "1 risk"])
    assert summary(major).startswith("### Risks\n\n- **Major version:** chart `charts/web`: `1.0.0` → `2.0.0`")
    assert unstyle(as_text(major)).startswith("risks:\n  - major version: chart `charts/web`: `1.0.0` → `2.0.0`")


def access(rules, role="reader", kind="ClusterRole", binding="ClusterRoleBinding", subject="web"):
    body = f"roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {role}}}\n"
    body += f"subjects: [{{kind: ServiceAccount, name: {subject}, namespace: default}}]\n"
    return {
        "apps/role.yaml": rules and manifest(kind, role, body=f"rules: {rules}\n", api_version=RBAC),
        "apps/binding.yaml": manifest(binding, role, body=body, api_version=RBAC),
    }


def rule(resources, verbs, more=""):
    return f"{{apiGroups: [''], resources: [{resources}], verbs: [{verbs}]{more}}}"


READS = f"[{rule('pods, services', 'get, list')}]"
GAINS = "ServiceAccount `default/web` gains "


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (access(READS), access(f"[{rule('services', 'list, get')}, {rule('pods', 'list, get')}]"), None),
        (access(READS), access(READS, role="renamed"), None),
        (access(READS), access(READS, kind="Role", binding="RoleBinding"), None),
        (access(READS), access(f"[{rule('pods', 'get', ', resourceNames: [a]')}]"), None),
        (access(f"[{rule(repr('*'), repr('*'))}]"), access(READS), None),
        (access(None, role="cluster-admin"), access(READS), None),
        (access(READS), access(f"[{rule('pods, secrets', 'get')}]"), "`get` on `secrets` cluster-wide"),
        (access(READS, binding="RoleBinding"), access(READS), "`get, list` on `pods` and `services` cluster-wide"),
        (access(READS, subject="other"), access(READS), "`get, list` on `pods` and `services` cluster-wide"),
        (access(READS), access(None, role="cluster-admin"), "the role `cluster-admin` cluster-wide"),
    ],
)
def test_rbac_is_wider_only_by_what_is_newly_granted(before, after, expected):
    assert risks(BASE | before, after) == ([GAINS + expected] if expected else [])


def test_a_role_that_is_aggregated_widens_the_built_in_one():
    body = f"  labels: {{rbac.authorization.k8s.io/aggregate-to-view: 'true'}}\nrules: [{rule('secrets', 'get')}]\n"
    added = {"apps/role.yaml": manifest("ClusterRole", "more", body=body, api_version=RBAC)}
    assert risks(BASE, added) == ["ClusterRole `view` gains `get` on `secrets`"]


def test_a_vast_rule_is_not_expanded():
    many = ", ".join(f"a{number}" for number in range(300))
    vast = access(f"[{rule(many, many, f', resourceNames: [{many}]')}]")
    assert risks(BASE, vast) == ["roles change, and grant too much to be compared"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"container": "securityContext: {privileged: true}"}, "`privileged: true`"),
        ({"container": "securityContext: {capabilities: {add: [CHOWN, SYS_ADMIN]}}"}, "`capability: SYS_ADMIN`"),
        ({"pod": "hostPID: true\nvolumes: [{name: a, hostPath: {path: /}}]"}, "`hostPID: true` and `hostPath: /`"),
        ({"container": "securityContext: {privileged: false, capabilities: {add: [NET_BIND_SERVICE]}}"}, None),
    ],
)
def test_a_pod_gains_power_once(parts, expected):
    edits = {"apps/web.yaml": deployment(**parts)}
    found = risks(BASE | {"apps/web.yaml": deployment()}, edits)
    assert found == ([f"Deployment `default/web` gets {expected}"] if expected else [])
    assert risks(BASE | edits, {"apps/web.yaml": deployment(**parts).replace("main:1", "main:1.1")}) == []


def stateful(label="a", more="", **parts):
    text = deployment(**parts).replace("Deployment", "StatefulSet") + more
    return text.replace("      labels: {app: web}", f"      labels: {{app: web, helm.sh/chart: {label}}}")


def test_a_version_label_that_the_diff_folds_restarts_a_stateful_set():
    chart = {"templates/db.yaml": stateful("'web-{{ .Chart.Version }}'")}
    found = risks(local(chart=chart), local(chart=chart, version="1.0.1"))
    assert found == ["StatefulSet `default/web` will restart its pods, for a change of `helm.sh/chart`"]


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (stateful(more="  replicas: 3\n"), None),
        (stateful(pod="hostNetwork: false", container="imagePullPolicy: IfNotPresent"), None),
        (stateful(container="args: [a]"), "will restart its pods, for a change of `args`"),
        (stateful("b", more="  updateStrategy: {type: OnDelete}\n"), "only once deleted"),
    ],
)
def test_only_a_changed_template_restarts(edited, expected):
    found = risks(BASE | {"apps/db.yaml": stateful()}, {"apps/db.yaml": edited})
    assert [each.endswith(expected) for each in found] == [True] * bool(expected)


def definition(versions=("v1",), fields="a: {type: string}"):
    schema = f"{{openAPIV3Schema: {{type: object, properties: {{{fields}}}}}}}"
    served = [f"{{name: {it}, served: true, storage: {it == 'v1'}, schema: {schema}}}" for it in versions]
    body = f"spec: {{group: a.io, scope: Cluster, names: {{kind: A, plural: as}}, versions: [{', '.join(served)}]}}\n"
    return manifest("CustomResourceDefinition", "as.a.io", None, body, "apiextensions.k8s.io/v1")


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (definition(("v1", "v2"), "a: {type: string, description: new}"), []),
        (definition(("v1",)), ["version `v2` is no longer served by `as.a.io`"]),
        (definition(("v1", "v2"), "b: {type: string}"), ["the CRDs lose `A.a`, which existing objects may still set"]),
        (definition(("v1", "v2"), "a: {type: string}, description: {type: string}"), ["`as.a.io` changes"]),
        (None, ["removing `as.a.io` deletes every object of that kind"]),
    ],
)
def test_a_changed_definition(edited, expected):
    assert risks(BASE | {"apps/crd.yaml": definition(("v1", "v2"))}, {"apps/crd.yaml": edited}) == expected


@pytest.mark.parametrize(
    ("policy", "expected"), [("Create", "will not upgrade"), ("CreateReplace", "no longer served")]
)
def test_a_definition_in_crds(policy, expected):
    spec = f"upgrade: {{crds: {policy}}}"
    base = local(spec, {"crds/a.yaml": definition(("v1", "v2"))})
    (found,) = risks(base, local(spec, {"crds/a.yaml": definition()}, version="1.0.1"))
    assert expected in found


def with_defaults(defaults, version, spec=""):
    lines = (
        "level: {{ .Values.level }}",
        "image: web:{{ .Values.image.tag }}",
        "helper: {{ .Values.helperImage }}",
        "{{ if .Values.cache.on_disk }}disk: /cache{{ end }}",
    )
    login = manifest("Secret", "login", body="stringData: {a: {{ .Values.word }}}")
    return local(spec, config(*lines) | {"values.yaml": defaults, "templates/login.yaml": login}, version=version)


OLD = "{level: info, image: {tag: 1.0.0}, cache: {on_disk: false}, unread: false, word: first, helperImage: a/b:1.0.0}"


@pytest.mark.parametrize(
    ("edits", "spec", "expected"),
    [
        ({"info": "warn"}, "", "`level` (`info` → `warn`)"),
        ({"false": "true"}, "", "`cache.on_disk` (`false` → `true`)"),
        ({"first": "other"}, "", "`word`"),
        ({"info": "warn"}, "values: {level: info}", None),
        ({"unread: false": "unread: true", "1.0.0": "1.0.1"}, "", None),
    ],
)
def test_a_changed_default_counts_if_the_release_relies_on_it(edits, spec, expected):
    new = OLD
    for pair in edits.items():
        new = new.replace(*pair)
    found = risks(with_defaults(OLD, "1.0.0", spec), with_defaults(new, "1.0.1", spec))
    assert found == ([f"HelmRelease `default/web` will get its chart's new default for {expected}"] if expected else [])


def test_a_changed_default_that_could_not_be_tried_is_named(monkeypatch):
    monkeypatch.setattr(Trials, "_drive", lambda *_, **__: "")
    found = risks(with_defaults(OLD, "1.0.0"), with_defaults(OLD.replace("info", "warn"), "1.0.1"))
    assert found == ["HelmRelease `default/web` will get its chart's new default for `level` (`info` → `warn`)"]


def test_a_clear_secret_is_named_without_its_value():
    clear = {"apps/s.yaml": holder("Secret", "login", "hunter2a", "token")}
    sealed = {"apps/s.yaml": holder("Secret", "login", "ENC[AES256_GCM,data:a,type:str]", "token")}
    assert (
        risks(BASE, clear) == risks(BASE | sealed, clear) == ["Secret `default/login` has `token` unencrypted in Git"]
    )
    assert risks(BASE, sealed) == []
    (inline,) = risks(local(), local("values: {adminPassword: hunter2a, existingSecret: login}"))
    assert inline == "the values of HelmRelease `default/web` have `adminPassword` unencrypted"


def test_a_secrets_value_in_a_host_path_is_masked():
    base = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: s}]}") | {
        "clusters/prod/s.yaml": manifest("Secret", "s", "flux-system", "stringData: {DIR: vault}"),
        "apps/web.yaml": deployment(),
    }
    edits = {"apps/web.yaml": deployment(pod="volumes:\n- name: a\n  hostPath:\n    path: /mnt/${DIR}")}
    assert risks(base, edits) == ["Deployment `default/web` gets `hostPath`"]


def test_suspension():
    running, suspended = local(chart=config("a: b")), local("suspend: true", config("a: b"))
    assert risks(running, suspended) == [
        "HelmRelease `default/web` is suspended, and will do nothing until it is resumed"
    ]
    assert "is resumed" in risks(suspended, running)[0]
    assert (
        "this change is not deployed yet"
        in risks(suspended, local("suspend: true", config("a: c"), version="1.0.1"))[0]
    )


@pytest.mark.parametrize(
    ("old", "new", "is_risk"), [("1.0.0", "1.x", True), ("1.x", "1.1.x", False), ("1.x", "1.0.0", False)]
)
def test_a_range_is_a_risk_when_it_is_new(old, new, is_risk):
    found = risks(*(published("https://charts.example.com", each) for each in (old, new)), "unpinned-version")
    assert found == ["HelmRelease `default/web` will upgrade by itself to any chart version in `1.x`"] * is_risk


def test_an_image_or_a_source_that_starts_to_move():
    def source(ref):
        body = f"spec: {{interval: 1h, url: 'https://example.com/a', ref: {ref}}}"
        return {"apps/a.yaml": manifest("GitRepository", "a", body=body, api_version="source.toolkit.fluxcd.io/v1")}

    base = BASE | source("{tag: v1.0.0}") | {"apps/web.yaml": deployment()}
    assert risks(base, source("{branch: main}") | {"apps/web.yaml": deployment().replace("main:1", "main")}) == [
        "GitRepository `default/a` follows `branch: main`, which can change with no commit here",
        "Deployment `default/web` uses `example.com/main:latest`, which can change with no commit here",
    ]


@pytest.mark.parametrize("body", ["rules: [1, null, {verbs: 2}]", "subjects: [3, {kind: []}]\nroleRef: 1", "spec: [1]"])
@pytest.mark.parametrize(
    ("kind", "api"),
    [
        ("ClusterRole", RBAC),
        ("RoleBinding", RBAC),
        ("StatefulSet", "apps/v1"),
        ("CustomResourceDefinition", "apiextensions.k8s.io/v1"),
        ("OCIRepository", "source.toolkit.fluxcd.io/v1"),
    ],
)
def test_a_malformed_object_shows_in_the_diff_all_the_same(kind, api, body):
    base = BASE | {"apps/a.yaml": manifest(kind, "a", api_version=api)}
    found = changes(base, {"apps/a.yaml": manifest(kind, "a", body=body, api_version=api)})
    assert found.objects or found.unseen  # kustomize refuses some


def test_a_charts_own_words_come_first_and_in_full():
    words = "logs was renamed.\nUse log, and see @docs. " + "More. " * 60 + "The end."
    refusing = config(f"a: {{{{ fail {json.dumps(words)} }}}}")
    base = local(chart=config("a: b"))
    head = local(chart=refusing, version="2.0.0") | {"apps/a.yaml": manifest("ConfigMap", "A_")}
    report = check(head, base)
    (finding,) = (each for each in report.findings if each.chart_says)
    assert finding.chart_says == words
    result = preview(tree(head), tree(base))
    for text in (in_full(finding), summary(report), as_text(report), changes_as_text(result.changes, result.refusals)):
        lead = unstyle(text).partition("The end.")[0]
        assert "logs was renamed." in lead
        assert not [each for each in ("<details>", "A_", "isks", "apps/web.yaml") if each in lead]


def hook(annotations, value="a"):
    return {
        "templates/hook.yaml": manifest("ConfigMap", "hook", body=f"  annotations: {annotations}\ndata: {{a: {value}}}")
    }


@pytest.mark.parametrize(
    ("policy", "action"), [("before-hook-creation", "orphaned"), ("before-hook-creation,hook-succeeded", "removed")]
)
def test_helm_does_not_delete_a_hook_that_is_no_longer_rendered(policy, action):
    base = local(chart=config("a: b") | hook(f"{{helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: '{policy}'}}"))
    edits = local(chart=config("a: b"), version="1.0.1") | {"charts/web/templates/hook.yaml": None}
    assert actions(base, edits) == [f"{action} ConfigMap default/hook"]


@pytest.mark.parametrize(
    ("events", "expected"),
    [("pre-install, pre-upgrade", "it runs at this upgrade, as `pre-upgrade`"), ("pre-install", "it does not run")],
)
def test_a_changed_hook_says_whether_it_runs(events, expected):
    annotations = f"{{helm.sh/hook: '{events}'}}"
    text = shown(local(chart=hook(annotations)), local(chart=hook(annotations, "b"), version="1.0.1"))
    assert f"A Helm hook: {expected}" in text


def test_a_major_version_shows_although_its_chart_does_not_render():
    broken = local(chart=config("a: {{ .Values.a.b }}"), version="2.0.0")
    assert [each.kind for each in changes(local(chart=config("a: b")), broken).risks] == ["major-version", "unknown"]


def test_values_that_are_partly_unknown_hide_no_privileged_pod():
    spec, agent = "valuesFrom: [{kind: Secret, name: elsewhere}]", {"templates/a.yaml": deployment(pod="hostPID: true")}
    found = risks(local(spec, config("a: b")), local(spec, config("a: b") | agent, version="1.0.1"), "privileged-pod")
    assert found == ["Deployment `default/web` (as far as its values are known) gets `hostPID: true`"]
