"""What Flux does around Helm: its own post-renderer, the chart's version, values files and dependencies."""

import pytest

from tests.charts.releases import OURS, TEMPLATE, config, data_of, gaps, holder, local, release, release_in
from tests.hosts import Hosts, chart_files, tgz
from tests.repos import check, cluster, deployment, fixed, found, manifest

HOOK = "charts/web/templates/hook.yaml"
ON_INSTALL = "  annotations: {helm.sh/hook: pre-install}\n"
OUTSIDE = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")
EACH = "{{ range .Values.names }}\n---\n" + manifest("ConfigMap", "'{{ . }}'") + "{{ end }}"
PAIRS = config("a: b", "{{- range $key, $value := .Values.more }}", "{{ $key }}: {{ $value }}", "{{- end }}")


def two(first, second):
    return {"templates/config.yaml": first, "templates/hook.yaml": second}


def role(namespace):
    return manifest("ClusterRole", "web", namespace, api_version="rbac.authorization.k8s.io/v1")


@pytest.mark.parametrize(
    ("spec", "chart", "place", "words"),
    [
        ("values:\n  more:\n    b: c\n    a: c", PAIRS, "apps/web.yaml:16", "one key twice"),
        ("values:\n  more:\n    b: c\n    '53': c", PAIRS, "apps/web.yaml:16", "not a string"),
        ("values:\n  names: [a, b, a]", {"templates/config.yaml": EACH}, "apps/web.yaml:14", "one object twice"),
        ("", two(role("a"), role("b")), f"{HOOK}:4", "one object twice"),
        ("", two(manifest("Secret", "a"), manifest("Secret", "a", None)), f"{HOOK}:4", "one object twice"),
        ("", two("", "# nothing\ntype: Opaque\n"), f"{HOOK}:2", "no kind"),
        ("", two("", "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Values.no }}}\n"), f"{HOOK}:3", "no name"),
    ],
)
def test_output_that_kustomize_cannot_read_fails(spec, chart, place, words):
    (finding,) = check(local(spec, chart)).findings

    assert f"{finding.severity} {finding.path}:{finding.line}" == f"error {place}"
    assert words in str(finding.message)


@pytest.mark.parametrize(
    "chart",
    [
        two(manifest("Secret", "a", "default"), manifest("Secret", "a", "kube-system")),
        two(*[manifest("Secret", "a{{ randAlpha 9 | lower }}")] * 2),
        config("on: a", "'53': b"),
    ],
)
def test_output_that_only_looks_wrong_passes(chart):
    assert release_in(local(chart=chart)).objects


def test_a_post_renderer_may_delete_an_object_with_a_bad_key():
    patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, $patch: delete}"
    chart = config("53: a") | {"templates/other.yaml": manifest("Secret", "a")}
    files = local(f"postRenderers: [{{kustomize: {{patches: [{{patch: '{patch}'}}]}}}}]", chart)

    assert [each.kind for each in release_in(files).objects] == ["Secret"]


def test_unknown_names_are_not_taken_for_the_same():
    report = check(local("values: {names: ['${A}', '${A}']}", {"templates/config.yaml": EACH}) | OUTSIDE)

    assert not report.errors
    assert any("not rendered" in each for each in gaps(report))


@pytest.mark.parametrize(
    ("flux", "spec", "expected"),
    [
        ("2.9.0", "", ["error"]),
        ("2.9.0", "postRenderStrategy: separate", []),
        ("2.8.8", "", []),
        ("2.7.0", "", []),
        (None, "", ["warning"]),
    ],
)
def test_a_hook_with_the_name_of_an_object(flux, spec, expected):
    files = local(spec, two(manifest("Secret", "a"), manifest("Secret", "a", body=ON_INSTALL)), flux)

    assert [each.severity for each in check(files).findings] == expected


@pytest.mark.parametrize(("flux", "expected"), [("2.9.0", [f"error chart-failed {HOOK}:4"]), ("2.7.0", [])])
def test_a_hook_with_a_generated_name(flux, expected):
    hook = manifest("Secret", "a-", body=ON_INSTALL).replace("name: a-", "generateName: a-")

    assert found(local(chart=two("", hook), flux=flux)) == expected


def test_a_hook_that_may_be_refused_does_not_make_a_wrong_guess_an_error():
    needs_api = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no" }}{{ end }}\n'
    files = local(chart=two(needs_api + manifest("Secret", "a"), manifest("Secret", "a", body=ON_INSTALL)))

    assert found(files) == [f"warning chart-failed {HOOK}:4"]


REVISION = "reconcileStrategy: Revision"
OWN_VALUES = "valuesFiles: [charts/web/values.yaml]"


def labelled(value="{{ .Chart.Version }}"):
    return {"templates/config.yaml": manifest("ConfigMap", "web", body=f"  labels:\n    version: {value}\n")}


@pytest.mark.parametrize(
    ("chart_spec", "version"),
    [("", "v1.2"), (REVISION, "1.2.0_abcdef012345"), (OWN_VALUES, "1.2.0_1")],
)
def test_flux_adds_to_the_version(chart_spec, version):
    chart = labelled('{{ .Chart.Version | replace "+" "_" }}')
    made = release_in(local(chart=chart, version="v1.2", chart_spec=chart_spec))

    assert (made.version, made.objects[0].data["metadata"]["labels"]) == ("v1.2", {"version": version})


def test_a_plus_in_a_label_stands_at_what_the_change_edits():
    broken = local(chart=labelled(), chart_spec=REVISION)
    edited = broken | {"charts/web/Chart.yaml": chart_files("web", "1.0.1")["Chart.yaml"]}

    assert found(broken, local(chart=labelled())) == ["error refused-chart-object apps/web.yaml:13"]
    assert found(edited, local(chart_spec=REVISION)) == [f"error refused-chart-object {TEMPLATE}:7"]


def test_a_new_commit_is_no_change_and_names_no_image():
    pod = deployment().replace("main:1", 'main:{{ splitList "+" .Chart.Version | last | trunc 7 }}')
    files = local(chart={"templates/config.yaml": pod}, chart_spec=REVISION)
    (made,) = release_in(files).objects

    assert not isinstance(made.data["spec"]["template"]["spec"]["containers"][0]["image"], str)
    assert not check(files | {"apps/more.yaml": "# a comment\n"}, files).changes.objects


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as started:
        registry = started.registry()
        yield f"{registry.push_chart(chart_files('web', '1.0.0', labelled()))}/web", started.access()


def from_registry(url, arguments):
    body = f"spec: {{interval: 1h, url: '{url}', insecure: true, ref: {{tag: 1.0.0}}}}\n"
    source = manifest("OCIRepository", "web", body=body, api_version="source.toolkit.fluxcd.io/v1")
    body = "spec:\n  interval: 1h\n  chartRef: {kind: OCIRepository, name: web}\n"
    files = cluster() | {
        "apps/source.yaml": source,
        "apps/web.yaml": manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2"),
    }
    controller = deployment("helm-controller", "flux-system", f"args: [{arguments}]")
    return files if arguments is None else files | {"apps/it.yaml": controller.replace("name: main", "name: manager")}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("--log-level=info", ["error"]), ("--feature-gates=DisableChartDigestTracking=true", []), (None, ["warning"])],
)
def test_a_digest_is_added_unless_a_gate_says_otherwise(pushed, arguments, expected):
    url, access = pushed
    findings = check(from_registry(url, arguments), access=access).findings

    assert [each.severity for each in findings if each.rule == "refused-chart-object"] == expected


def test_a_tag_that_is_a_version_must_be_the_charts(tmp_path):
    packed = {f"web/{name}": text for name, text in chart_files("web", "1.0.0").items()}
    with Hosts(tmp_path) as hosts:
        registry = hosts.registry()
        layers = {"application/vnd.cncf.helm.chart.content.v1.tar+gzip": tgz(packed)}
        for tag in ("v1.0", "latest", "1.1.0"):
            files = from_registry(registry.push_artifact("web", tag, layers=layers).url, None)
            files["apps/source.yaml"] = files["apps/source.yaml"].replace("tag: 1.0.0", f"tag: {tag}")
            expected = ["error missing-chart apps/source.yaml:6"] if tag == "1.1.0" else []
            assert found(files, access=hosts.access()) == expected


def test_values_files_start_at_the_root():
    files = local(chart={"prod.yaml": "a: b"}, chart_spec="valuesFiles:\n  - values.yaml\n  - ./prod.yaml")

    assert found(files) == ["error missing-chart apps/web.yaml:14", "error missing-chart apps/web.yaml:15"]
    assert "- charts/web/values.yaml\n        - ./charts/web/prod.yaml" in fixed(files)["apps/web.yaml"]


def test_values_files_that_are_all_missing_still_replace_the_defaults():
    files = local(chart_spec="valuesFiles: [absent.yaml]\nignoreMissingValuesFiles: true")

    assert data_of(files) == {"greeting": None}


def test_values_files_need_a_file_to_replace():
    files = local(chart={"prod.yaml": "a: b"}, chart_spec="valuesFiles: [charts/web/prod.yaml]")

    assert found(files | {"charts/web/values.yaml": None}) == ["error missing-chart apps/web.yaml:13"]


def test_a_target_path_sets_an_integer():
    spec = r"valuesFrom: [{kind: ConfigMap, name: it, valuesKey: id, targetPath: 'a\.b[0]'}]"
    chart = config('id: "{{ index .Values "a.b" 0 }}"')

    assert data_of(local(spec, chart) | {"apps/it.yaml": holder("ConfigMap", "it", "12345678", "id")}) == {
        "id": "12345678"
    }


def depending(entry, **more):
    chart = {"Chart.yaml": f"apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies:\n  - name: common\n    {entry}\n"}
    return local(chart=chart | more) | {"charts/common/Chart.yaml": "apiVersion: v2\nname: common\nversion: 2.0.0\n"}


NEXT_DOOR = "repository: file://../common\n    version: "
LOCK = "dependencies:\n  - name: common\n    repository: file://../common\n    version: 1.9.0\n"


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (depending(NEXT_DOOR + "2.x"), None),
        (depending(NEXT_DOOR + "1.x"), "Chart.yaml:7"),
        (depending("repository: file://../common"), "Chart.yaml:5"),
        (depending(NEXT_DOOR + "2.x", **{"Chart.lock": LOCK}), "Chart.lock:4"),
        (depending(NEXT_DOOR + "2.x", **{"Chart.lock": LOCK, ".helmignore": "*.lock"}), None),
        (depending("repository: '@stable'"), "Chart.yaml:6"),
        (depending("repository: s3://charts"), "Chart.yaml:6"),
        (depending("repository: '@stable'", **{"charts/it/Chart.yaml": "{name: common, version: 1.0.0}"}), None),
    ],
)
def test_a_dependency_that_flux_cannot_add(files, place):
    assert found(files) == ([f"error missing-chart charts/web/{place}"] if place else [])


EDITED = config("welcome: {{ .Values.greeting }}")
STALE = "warning unchanged-chart-version"


@pytest.mark.parametrize(
    ("head", "base", "expected"),
    [
        (local(chart={"values.yaml": "greeting: hi"}), local(), [f"{STALE} charts/web/values.yaml:1"]),
        (local("values: {greeting: hi}", EDITED), local(), [f"{STALE} {TEMPLATE}:6"]),
        (local("values: {greeting: hi}", {"README.md": "Hello"}), local(), []),
        (local(chart=EDITED, version="1.0.1"), local(), []),
        (local(chart=EDITED, chart_spec=REVISION), local(chart_spec=REVISION), []),
        (local(chart=EDITED, chart_spec="interval: 5m"), local(), []),
        (
            local(chart_spec="valuesFiles: [it.yaml]") | {"it.yaml": "greeting: b"},
            local(chart_spec="valuesFiles: [it.yaml]") | {"it.yaml": "greeting: a"},
            [f"{STALE} it.yaml:1"],
        ),
    ],
)
def test_an_edit_that_flux_does_not_package(head, base, expected):
    assert found(head, base) == expected


def test_a_release_name_is_checked_without_the_chart():
    files = cluster() | {"apps/web.yaml": release("releaseName: Web.", source="{kind: HelmRepository, name: it}")}

    assert "error invalid-release-name apps/web.yaml:13" in found(files)
    assert found(local("releaseName: web.v2-a")) == []


def test_two_releases_with_one_helm_chart():
    def named(namespace, name, chart):
        text = release(name=name, chart=chart, source=OURS).replace("namespace: default", f"namespace: {namespace}")
        return {f"apps/{name}.yaml": text}

    def rules(chart):
        other = {"charts/other/Chart.yaml": "{apiVersion: v2, name: other, version: 1.0.0}"}
        files = local() | other | named("kube", "system-a", "charts/web") | named("kube-system", "a", chart)
        return [each.rule for each in check(files).findings]

    assert "duplicate-release" in rules("charts/other")
    assert "duplicate-release" not in rules("charts/web")
