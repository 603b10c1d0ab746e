"""A release renders as helm-controller would render it."""

import json

import pytest

from bot.core.source.values import Unknown
from bot.core.tools import process
from tests.charts.releases import config, data_of, gaps, holder, local, published, release_in
from tests.hosts import chart_files, hosts, tgz  # noqa: F401
from tests.repos import check, cluster, found, manifest

ALL = config("all: {{ .Values | toJson | quote }}") | {"values.yaml": "kept: 1\n"}
SOURCE = "source.toolkit.fluxcd.io/v1"


def values(files, **options):
    return json.loads(data_of(files, **options)["all"])


def test_values_merge_in_order_and_the_inline_ones_win():
    spec = """
        valuesFrom:
          - {kind: ConfigMap, name: first}
          - {kind: Secret, name: second, valuesKey: more.yaml}
          - {kind: ConfigMap, name: first, valuesKey: absent, optional: true}
          - {kind: ConfigMap, name: one, valuesKey: port, targetPath: 'deep.a\\.b[1]'}
          - {kind: ConfigMap, name: one, valuesKey: port, targetPath: map.c}
        values: {map: {c: inline}, kept: null}
    """
    files = local(spec, ALL) | {
        "apps/first.yaml": holder("ConfigMap", "first", "map: {a: 1, b: 1, c: 1}\nlist: [1, 2]\nswitch: yes\n"),
        "apps/second.yaml": holder("Secret", "second", "map: {b: 2}\nlist: [3]\n", "more.yaml"),
        "apps/one.yaml": holder("ConfigMap", "one", "80", "port"),
    }

    assert values(files) == {
        "map": {"a": 1, "b": 2, "c": "inline"},
        "list": [3],
        "switch": True,
        "deep": {"a.b": [None, 80]},
    }


def test_flux_reads_only_the_first_document_of_values():
    text = "# ours\n---\nfirst: 1\n---\nsecond: [\n"
    from_map = local("valuesFrom: [{kind: ConfigMap, name: it}]", ALL) | {
        "apps/it.yaml": holder("ConfigMap", "it", text)
    }

    assert values(from_map) == {"kept": 1, "first": 1}
    assert values(local(chart=ALL, chart_spec="valuesFiles: [it.yaml]") | {"it.yaml": text}) == {"first": 1}


def test_values_files_replace_the_defaults():
    listed = "valuesFiles: [charts/web/small.yaml, extra.yaml, absent.yaml]"
    more = {"charts/web/small.yaml": "size: small\nname: a\n", "extra.yaml": "name: b\n"}
    forgiving = local(chart=ALL, chart_spec=f"{listed}\nignoreMissingValuesFiles: true") | more

    assert values(forgiving) == {"size": "small", "name": "b"}
    assert found(local(chart=ALL, chart_spec=listed) | more) == ["error missing-chart apps/web.yaml:13"]


@pytest.mark.parametrize(
    ("spec", "name", "namespace"),
    [
        ("", "web", "default"),
        ("targetNamespace: shop", "shop-web", "shop"),
        ("targetNamespace: shop\nreleaseName: till", "till", "shop"),
        (f"targetNamespace: {'n' * 60}", "n" * 40 + "-", "n" * 60),
    ],
)
def test_release_name_and_namespace(spec, name, namespace):
    (rendered,) = release_in(local(spec)).objects

    assert (rendered.name[: len(name)], rendered.namespace) == (name, namespace)
    assert len(rendered.name) in (len(name), 53)


def test_post_renderers_and_common_metadata_apply():
    spec = """
        commonMetadata: {labels: {team: shop}}
        postRenderers:
          - kustomize:
              patches:
                - target: {kind: ConfigMap}
                  patch: '- {op: replace, path: /data/greeting, value: patched}'
    """
    (rendered,) = release_in(local(spec)).objects

    assert rendered.data["data"] == {"greeting": "patched"}
    assert rendered.data["metadata"] == {"name": "web", "namespace": "default", "labels": {"team": "shop"}}
    assert rendered.template == "templates/config.yaml"
    assert found(local(spec.replace("/data/greeting", "/no/such"))) == ["error chart-failed apps/web.yaml:17"]


def test_a_post_renderer_cannot_name_a_file(tmp_path):
    (secret := tmp_path / "patch.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {a: b}"
    )
    rendered = release_in(local(f"postRenderers: [{{kustomize: {{patches: [{{path: {secret}}}]}}}}]"))

    assert all("a" not in each.data["data"] for each in rendered.objects or ())


def test_tests_count_only_where_they_are_enabled():
    hook = {"templates/test.yaml": manifest("ConfigMap", "probe", body="  annotations: {helm.sh/hook: test}\n")}

    assert [each.is_hook for each in release_in(local(chart=hook)).objects] == [False]
    assert [each.is_hook for each in release_in(local("test: {enable: true}", hook)).objects] == [False, True]


def test_what_differs_from_render_to_render_is_unknown():
    lines = (
        "fixed: same",
        "word: {{ randAlphaNum 20 }}x",
        'year: "{{ now | date "2006" }}"',
        "sum: a{{ uuidv4 | sha256sum }}",
    )
    one, other = (data_of(local(f"values: {{other: {number}}}", config(*lines))) for number in (1, 2))

    assert one == other
    assert [key for key, value in one.items() if isinstance(value, Unknown)] == ["word", "year", "sum"]


def test_a_steady_chart_is_rendered_once_for_all_clusters_and_both_trees(monkeypatch):
    runs, execute = [], process._execute
    monkeypatch.setattr(
        process, "_execute", lambda build, root: runs.append(build.program.name) or execute(build, root)
    )
    files = local() | cluster("staging")

    assert found(files | {"README.md": ""}, files) == []
    assert runs.count("helm") == 1


def test_a_chart_sees_the_stated_version_and_the_kinds_of_the_cluster():
    has = '{{{{ .Capabilities.APIVersions.Has "{}" | quote }}}}'.format
    lines = "version: {{ .Capabilities.KubeVersion.Version }}", f"own: {has('example.com/v1/Widget')}"
    lines += f"builtin: {has('apps/v1/Deployment')}", f"other: {has('route.openshift.io/v1')}"
    spec = "spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}]}\n"
    crd = manifest("CustomResourceDefinition", "widgets.example.com", None, spec, "apiextensions.k8s.io/v1")
    files = local(chart=config(*lines) | {"crds/widgets.yaml": crd}) | {
        ".preflux.yaml": "versions: {kubernetes: '1.33'}\n"
    }

    assert data_of(files) == {"version": "v1.33.0", "own": "true", "builtin": "true", "other": "false"}


def test_dependencies_come_from_the_repository_a_host_and_a_package(hosts):  # noqa: F811
    web = hosts.web()
    url, _ = (web.add_chart(chart_files("far", version, named("far"))) for version in ("1.0.0", "1.1.0"))
    listed = f"""\
        apiVersion: v2
        name: web
        version: 1.0.0
        dependencies:
          - {{name: near, version: 1.0.0, repository: "file://../near"}}
          - {{name: far, alias: afar, version: "^1", repository: "{url}"}}
          - {{name: packed, version: 1.0.0}}
    """
    packed = tgz({f"packed/{name}": text for name, text in chart_files("packed", "1.0.0", named("packed")).items()})
    files = local(chart={"Chart.yaml": f"\n{listed}", "charts/packed-1.0.0.tgz": packed})
    files |= {f"charts/near/{name}": text for name, text in chart_files("near", "1.0.0", named("near")).items()}
    lock = {"charts/web/Chart.lock": f"\n{listed}".replace("^1", "1.0.0").replace("alias: afar, ", "")}

    def names(files):
        return {each.name for each in release_in(files, access=hosts.access()).objects}

    assert names(files) == {"web", "near-1.0.0", "afar-1.1.0", "packed-1.0.0"}
    assert names(files | lock) == {"web", "near-1.0.0", "afar-1.0.0", "packed-1.0.0"}
    absent = files | {"charts/web/Chart.yaml": f"\n{listed}".replace("^1", "1.1.7")}
    assert found(absent, access=hosts.access()) == ["error missing-chart charts/web/Chart.yaml:6"]


def named(name):
    return {"templates/config.yaml": manifest("ConfigMap", "{{ .Chart.Name }}-{{ .Chart.Version }}") + f"# {name}\n"}


def test_charts_come_from_a_registry_by_either_kind_of_reference(hosts):  # noqa: F811
    url = hosts.registry().push_chart(chart_files("web", "1.2.0"))
    by_spec = published(url, "1.x")
    oci = f"spec: {{interval: 1h, insecure: true, url: '{url}/web', ref: {{tag: 1.2.0}}}}\n"
    chart = "spec: {interval: 1h, chart: web, sourceRef: {kind: HelmRepository, name: charts}}\n"

    def by_reference(kind, spec):
        body = f"spec: {{interval: 1h, chartRef: {{kind: {kind}, name: it}}}}\n"
        return by_spec | {
            "apps/it.yaml": manifest(kind, "it", body=spec, api_version=SOURCE),
            "apps/web.yaml": manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2"),
        }

    for files in (by_spec, by_reference("OCIRepository", oci), by_reference("HelmChart", chart)):
        rendered = release_in(files, access=hosts.access())
        assert (rendered.version, [each.name for each in rendered.objects]) == ("1.2.0", ["web"])
    mistyped = by_reference("OCIRepository", oci.replace("1.2.0", "1.2.1"))
    assert found(mistyped, access=hosts.access()) == ["error missing-chart apps/it.yaml:6"]
    misspelt = by_reference("OCIRepository", oci.replace("tag:", "tga:"))
    assert "`spec.ref.tga` of its source is not valid" in str(
        release_in(misspelt, access=hosts.access()).unseen_because
    )


def test_a_chart_comes_from_a_generated_artifact():
    generator = """\
        spec:
          sources: [{alias: repo, kind: GitRepository, name: flux-system, namespace: flux-system}]
          artifacts: [{name: web, copy: [{from: "@repo/charts/web/**", to: "@artifact/"}]}]
    """
    body = "spec: {interval: 1h, chartRef: {kind: ExternalArtifact, name: web}}\n"
    files = local() | {
        "apps/made.yaml": manifest(
            "ArtifactGenerator", "web", "default", f"\n{generator}", "source.extensions.fluxcd.io/v1beta1"
        ),
        "apps/web.yaml": manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2"),
    }

    assert data_of(files) == {"greeting": "hello"}


def test_a_chart_past_a_limit_is_not_checked_and_no_error(monkeypatch):
    monkeypatch.setattr(process, "MOST_OUTPUT_BYTES", 100_000)
    report = check(local(chart=config('big: {{ repeat 200000 "a" }}')))

    assert not report.findings
    assert "too much for preflux" in gaps(report)[0]
