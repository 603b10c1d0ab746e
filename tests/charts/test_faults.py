"""A release's faults stand at the line to edit, and what preflux cannot know is no fault."""

import json

import pytest

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from bot.core.analysis.report import Coverage
from bot.report.text.finding import diagnostic
from tests.charts.releases import TEMPLATE, config, gaps, holder, local, published, release
from tests.hosts import Hosts, chart_files, hosts  # noqa: F401
from tests.repos import check, cluster, deployment, fixed, found, manifest, places, tree


def schema(**keywords):
    return {"values.schema.json": json.dumps(keywords)}


COUNTED = schema(properties={"replicas": {"type": "integer"}, "tag": {"type": "string", "pattern": "^v"}})
EMPTY = {"templates/config.yaml": ""}
FROM_MAP = "valuesFrom: [{kind: ConfigMap, name: settings}]"
FROM_SECRET = "valuesFrom: [{kind: Secret, name: settings}]"
OUTSIDE = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")
LOOKUP = '{{ (lookup "v1" "Secret" "default" "it").data.word }}'
SETS_WHAT_IT_FINDS = '{{ $_ := set .Values "a" (lookup "v1" "Secret" "default" "it").data }}'
UNLESS_NAMED = schema(
    **{
        "if": {"properties": {"a": {"properties": {"mode": {"const": "named"}}}}},
        "else": {"properties": {"b": {"properties": {"port": {"type": "integer"}}}}},
    }
)
OPTIONAL_DB = {f"charts/db/{name}": text for name, text in chart_files("db", "1.0.0", COUNTED).items()} | {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, condition: db.enabled}]}"
}


def test_each_breach_stands_at_its_value():
    files = local("values:\n  replicas: two\n  tag: 7", COUNTED)

    assert found(files) == ["error invalid-values apps/web.yaml:14", "error invalid-values apps/web.yaml:15"]
    assert found(local("install: {disableSchemaValidation: true}\nvalues: {tag: 7}", COUNTED)) == []


@pytest.mark.parametrize(
    ("spec", "more", "place"),
    [
        (FROM_MAP, {"apps/map.yaml": holder("ConfigMap", "settings", "a: 1\nreplicas: two\n")}, "apps/map.yaml:9"),
        (
            "valuesFrom: [{kind: ConfigMap, name: settings, valuesKey: n1, targetPath: replicas}]",
            {"apps/map.yaml": holder("ConfigMap", "settings", "two", "n1")},
            "apps/map.yaml:7",
        ),
        (
            FROM_MAP,
            {
                "apps/values.yaml": "# ours\n\nreplicas: two\n",
                "apps/kustomization.yaml": "namespace: default\nresources: [web.yaml]\nconfigMapGenerator:\n"
                "- {name: settings, files: [values.yaml], options: {disableNameSuffixHash: true}}\n",
            },
            "apps/values.yaml:3",
        ),
        (
            "values: {replicas: 1}",
            {
                "apps/kustomization.yaml": "resources: [web.yaml]\npatches:\n- target: {kind: HelmRelease}\n"
                "  patch: |\n    - op: replace\n      path: /spec/values/replicas\n      value: two\n"
            },
            "apps/kustomization.yaml:7",
        ),
        (
            "values:\n  replicas: ${COUNT}",
            cluster(spec="postBuild:\n  substitute:\n    COUNT: two"),
            "clusters/prod/apps.yaml:13",
        ),
    ],
)
def test_a_value_is_traced_to_where_it_is_written(spec, more, place):
    assert found(local(spec, COUNTED) | more) == [f"error invalid-values {place}"]


def test_a_subchart_has_a_schema_of_its_own():
    inner = {f"charts/db/{name}": text for name, text in chart_files("db", "1.0.0", COUNTED | EMPTY).items()}

    assert found(local("values:\n  replicas: x\n  db:\n    replicas: x", inner)) == [
        "error invalid-values apps/web.yaml:16"
    ]


def test_a_misspelt_key_and_a_number_are_mended():
    strict = schema(
        additionalProperties=False, required=["size"], properties={"greeting": {"type": "string"}, "size": {}}
    )
    files = local("values:\n  szie: 1\n  greeting: 1.10", strict)

    assert len(found(files)) == 2
    assert fixed(files) == {"apps/web.yaml": release('values:\n  size: 1\n  greeting: "1.10"')}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as started:
        web = started.web()
        for version, files in (("1.0.0", {}), ("2.0.0", COUNTED), ("2.0.3", COUNTED)):
            url = web.add_chart(chart_files("web", version, files))
        yield url, started.access()


def bump(versions, old, new, before="values:\n  replicas: two", after=None):
    url, access = versions
    return check(published(url, new, after or before), published(url, old, before), access=access)


def test_a_bump_that_breaks_a_value_stands_at_the_version_and_names_the_value(versions):
    report = bump(versions, "1.0.0", "2.0.0")

    assert places(report.findings) == ["error invalid-values apps/web.yaml:11"]
    assert str(report.findings[0].notes[1]) == "`replicas` is set at `apps/web.yaml:14`"


def test_a_bump_that_also_edits_the_value_stands_at_the_value(versions):
    report = bump(versions, "1.0.0", "2.0.0", after="values:\n  replicas: three")

    assert places(report.findings) == ["error invalid-values apps/web.yaml:14"]


def test_an_old_breach_stays_old_across_a_bump(versions):
    report = bump(versions, "2.0.0", "2.0.3")

    assert (places(report.findings), places(report.existing)) == ([], ["error invalid-values apps/web.yaml:14"])
    assert report.coverage == Coverage(1, 0)


def test_an_untouched_value_does_not_block_if_the_old_chart_is_gone(versions):
    assert places(bump(versions, "0.9.0", "2.0.0").findings) == ["warning invalid-values apps/web.yaml:11"]
    assert bump(versions, "0.9.0", "2.0.0", after="values:\n  replicas: three").errors


def test_an_absent_version_or_chart_is_an_error_with_a_fix(versions):
    url, access = versions
    (version,) = check(published(url, "2.0.7"), access=access).findings
    (chart,) = check(published(url, "2.0.0", chart="wbe"), access=access).findings

    assert (version.rule, version.line, version.fix.hunks[0].new) == ("missing-chart", 11, ("      version: 2.0.3",))
    assert (chart.rule, chart.line, chart.fix.hunks[0].new) == ("missing-chart", 10, ("      chart: web",))
    assert found(published(url, "2.0.7", login="  provider: gcp\n"), access=access) == []


def test_a_version_that_the_merge_may_publish_does_not_block(versions):
    url, access = versions
    own = {"charts/web/Chart.yaml": chart_files("web", "2.0.7")["Chart.yaml"]}

    assert found(published(url, "2.0.7") | own, access=access) == ["warning missing-chart apps/web.yaml:11"]
    assert found(published(url, "^2.0.5") | own, access=access) == ["warning missing-chart apps/web.yaml:11"]
    assert found(published(url, "^2.1") | own, access=access) == ["error missing-chart apps/web.yaml:11"]


def test_nor_does_such_a_version_of_a_dependency(versions):
    url, access = versions
    listed = (
        f"apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{{name: web, version: 2.0.7, repository: '{url}'}}]"
    )
    files = local(chart={"Chart.yaml": listed}) | {"library/Chart.yaml": chart_files("web", "2.0.7")["Chart.yaml"]}

    assert found(files, access=access) == ["warning missing-chart charts/web/Chart.yaml:4"]


@pytest.mark.parametrize(("login", "expected"), [("", 1), (", secretRef: {name: login}", 0)])
def test_a_dependency_may_be_there_for_a_repository_with_a_login(versions, login, expected):
    url, access = versions
    listed = f"apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{{name: db, version: '1', repository: {url}}}]"
    spec = f"spec: {{interval: 1h, url: '{url}/'{login}}}\n"
    repository = manifest("HelmRepository", "more", "flux-system", spec, "source.toolkit.fluxcd.io/v1")
    report = check(local(chart={"Chart.yaml": listed}) | {"apps/more.yaml": repository}, access=access)

    assert len(report.errors) == expected
    assert any("was not rendered" in each for each in gaps(report)) or expected


def test_a_remote_reference_is_fetched_by_preflux_or_else_not_checked(hosts):  # noqa: F811
    web = hosts.web()
    web.add_file("count.json", '{"$defs": {"count": {"type": "integer"}}}')
    url = web.add_file("all.json", '{"properties": {"replicas": {"$ref": "count.json#/$defs/count"}}}')
    files = local("values:\n  replicas: two", schema(**{"$ref": url}))

    offline = check(files)
    assert (offline.findings, web.requests) == ((), [])
    assert "not checked against `values.schema.json`" in gaps(offline)[0]
    assert found(files, access=hosts.access()) == ["error invalid-values apps/web.yaml:14"]


@pytest.mark.parametrize("keyword", ["$ref", "$schema", "$dynamicRef"])
def test_no_schema_leads_helm_to_a_file(keyword, tmp_path):
    (other := tmp_path / "schema.json").write_text('{"required": ["canary"]}')
    inner = chart_files("db", "1.0.0", schema(**{keyword: other.as_uri()}) | EMPTY)
    report = check(local(chart={f"charts/db/{name}": text for name, text in inner.items()}))

    assert not report.findings
    assert "not checked against `values.schema.json`" in gaps(report)[0]


def test_before_flux_2_7_a_schema_is_read_as_draft_7():
    later = schema(properties={"greeting": {}}, unevaluatedProperties=False)

    assert found(local("values: {other: 1}", later, "2.7.0")) == ["error invalid-values apps/web.yaml:13"]
    assert found(local("values: {other: 1}", later, "2.6.0")) == []


def test_under_an_older_helm_a_null_proves_nothing():
    chart = config('{{ if hasKey .Values "word" }}{{ fail "no" }}{{ end }}')

    for value, flux, severity in (("null", "2.7.0", "warning"), ("null", "2.9.0", "error"), ("a", "2.7.0", "error")):
        assert found(local(f"values:\n  word: {value}", chart, flux)) == [f"{severity} chart-failed apps/web.yaml:14"]


def test_of_alternatives_the_one_that_the_values_name_is_reported():
    forms = [{"properties": {"type": {"const": name}, name: {}}, "additionalProperties": False} for name in ("a", "b")]
    files = local("values:\n  disk:\n    type: b\n    a: 1", schema(properties={"disk": {"oneOf": forms}}))

    assert found(files) == ["error invalid-values apps/web.yaml:16"]


def test_a_template_failure_stands_at_the_value_that_causes_it():
    chart = config("{{- if .Values.web.enabled }}", "host: {{ .Values.web.host.name }}", "{{- end }}")
    files = local("values:\n  other: 1\n  web:\n    enabled: true\n    host: example.com", chart)

    assert found(files) == ["error chart-failed apps/web.yaml:17"]


def test_a_broken_template_of_this_repository_is_the_place():
    assert found(local(chart=config("a: b", "c: {{ nosuch }}")), local()) == [f"error chart-failed {TEMPLATE}:7"]


def test_a_repeated_key_in_the_output_fails_as_it_does_in_the_controller():
    (finding,) = check(local(chart=config("a: b", "a: c"))).findings

    assert (finding.rule, finding.severity) == ("chart-failed", "error")
    assert 'mapping key "a" already defined' in finding.flux_says


def test_a_chart_for_another_kubernetes_fails_only_where_the_version_is_stated():
    files = local(chart={"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\nkubeVersion: <1.35.0\n"})

    assert found(files) == []
    assert [each.rule for each in check(files | {".preflux.yaml": "versions: {kubernetes: '1.36'}\n"}).errors] == [
        "chart-failed"
    ]


@pytest.mark.parametrize(
    ("spec", "chart"),
    [
        ("", config('a: {{ (lookup "v1" "Secret" "default" "it").data.word }}')),
        ("", config('{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no" }}{{ end }}')),
        ("", config('{{ if .Release.IsInstall }}{{ fail "only upgrades" }}{{ end }}')),
        ("", config('{{ if .Release.IsUpgrade }}{{ fail "give the old password" }}{{ end }}')),
        ("", config('{{ if semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version }}{{ fail "no" }}{{ end }}')),
        (FROM_SECRET, config('a: {{ required "give it" .Values.word }}')),
        (FROM_SECRET, schema(required=["word"])),
        ("values:\n  replicas: ${COUNT}\n  tag: ${TAG}", COUNTED),
        ("values:\n  port: ${PORT}", config("a: x{{ div 8 (int .Values.port) }}")),
        ("values:\n  port: ${PORT}", config("a: {{ int .Values.port }}")),
        ("values:\n  web:\n    enabled: ${ON}", config('{{ if .Values.web.enabled }}{{ fail "no" }}{{ end }}')),
        (
            "values:\n  mode: ${MODE}",
            config('{{ if ne (print .Values.mode) "a" }}', *"#" * 12, '{{ fail "no" }}{{ end }}'),
        ),
        ("targetNamespace: ${HOME}", config('{{ if ne .Release.Namespace "kube-system" }}{{ fail "no" }}{{ end }}')),
        ("values:\n  kind: ${KIND}", {"templates/config.yaml": manifest("{{ .Values.kind }}", "web")}),
        ("values:\n  ${KEY}: 1", schema(required=["size"])),
        ("values:\n  a:\n    mode: ${MODE}\n  b: {port: http}", UNLESS_NAMED),
        (f"{FROM_SECRET}\nvalues: {{a: {{mode: other}}, b: {{port: http}}}}", UNLESS_NAMED),
        ("values:\n  db:\n    enabled: ${ON}\n    replicas: two", OPTIONAL_DB),
        (f"{FROM_SECRET}\nvalues: {{db: {{replicas: two}}}}", OPTIONAL_DB),
        (f"values: {{a: '{LOOKUP}'}}", config("a: {{ tpl .Values.a . }}")),
        ("", config("a: {{ tpl .Values.a . }}") | {"values.yaml": f"a: '{LOOKUP}'"}),
        ("", config('a: {{ required "no" .Values.a }}') | {"templates/z.yaml": SETS_WHAT_IT_FINDS}),
        ("", config('{{ if eq .Release.Revision 1 }}{{ fail "no" }}{{ end }}')),
        ("", config('{{ if not (contains "eks" .Capabilities.KubeVersion.Version) }}{{ fail "no" }}{{ end }}')),
        ("", config('{{ if not (.Capabilities.APIVersions.Has (print "a.io" "/v1")) }}{{ fail "no" }}{{ end }}')),
    ],
)
def test_what_only_the_cluster_knows_is_no_error(spec, chart):
    assert check(local(spec, chart) | OUTSIDE).errors == ()


@pytest.mark.parametrize("code", [LOOKUP, '{{ index (lookup "v1" "Secret" "default" "it").data "word" }}'])
def test_a_chart_that_reads_a_live_object_is_not_checked(code):
    report = check(local(chart=config(f"a: {code}")))

    assert (report.findings, ["from the live cluster" in each for each in gaps(report)]) == ((), [True])


def test_what_is_known_is_still_checked_beside_the_unknown():
    files = local(f"{FROM_SECRET}\nvalues:\n  tag: ${{TAG}}\n  replicas: two", COUNTED) | OUTSIDE

    assert found(files) == ["error invalid-values apps/web.yaml:16"]


@pytest.mark.parametrize(
    ("spec", "chart"),
    [
        ("values:\n  b: {port: http}\n  a: {mode: other}\n  host: ${HOST}", UNLESS_NAMED),
        (f"values:\n  db: {{enabled: true, replicas: two}}\n{FROM_SECRET}", OPTIONAL_DB),
    ],
)
def test_a_condition_that_git_decides_still_proves_a_breach(spec, chart):
    assert found(local(spec, chart) | OUTSIDE) == ["error invalid-values apps/web.yaml:14"]


def test_a_release_whose_objects_were_not_judged_does_not_count_as_checked():
    assert check(local(f"{FROM_SECRET}\nvalues: {{a: 1}}"), local(FROM_SECRET)).coverage == Coverage(1, 0)


def test_a_breach_hides_no_other_failure_and_brings_none_of_its_own():
    chart = COUNTED | config("a: {{ .Values.image.name }}", "b: {{ .Values.tag | upper }}")

    assert found(local("values:\n  replicas: two\n  tag: v1\n  image: web", chart)) == [
        "error invalid-values apps/web.yaml:14",
        "error chart-failed apps/web.yaml:16",
    ]
    assert found(local("values:\n  tag: 7\n  image: {}", chart)) == ["error invalid-values apps/web.yaml:14"]


def test_a_failure_that_a_repair_uncovers_does_not_block():
    chart = schema(required=["size"]) | config('{{ fail "no" }}')

    assert found(local("values: {size: 1}", chart), local("", chart)) == ["warning chart-failed apps/web.yaml:10"]


def test_a_breach_in_a_values_file_stands_there():
    listed = local(chart=COUNTED, chart_spec="valuesFiles: [charts/web/values.yaml, prod.yaml]")
    defaults = local(chart=COUNTED | {"values.yaml": "greeting: a\nreplicas: two\n"})

    assert found(listed | {"prod.yaml": "a: 1\nreplicas: two\n"}) == ["error invalid-values prod.yaml:2"]
    assert found(defaults, local(chart=COUNTED)) == ["error invalid-values charts/web/values.yaml:2"]


SLIPPED = "image:\n  name: web\n    tag: Hunter_22\nsize: 1\n"
GENERATED = "namespace: default\nresources: [web.yaml]\ngeneratorOptions: {disableNameSuffixHash: true}\n"
GENERATED += "configMapGenerator: [{name: settings, files: [values.yaml]}]\n"


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (local(FROM_MAP) | {"apps/map.yaml": holder("ConfigMap", "settings", SLIPPED)}, "apps/map.yaml:10"),
        (local(FROM_MAP) | {"apps/map.yaml": holder("ConfigMap", "settings", "- a\n")}, "apps/map.yaml:7"),
        (local(FROM_SECRET) | {"apps/it.yaml": holder("Secret", "settings", "a: *Hunter_22\n")}, "apps/it.yaml:8"),
        (local(FROM_MAP) | {"apps/kustomization.yaml": GENERATED, "apps/values.yaml": SLIPPED}, "apps/values.yaml:3"),
        (local(chart_spec="valuesFiles: [prod.yaml]") | {"prod.yaml": SLIPPED}, "prod.yaml:3"),
    ],
)
def test_values_that_are_no_mapping_are_an_error_at_their_line(files, place):
    report = check(files)

    assert places(report.findings) == [f"error invalid-values {place}"]
    assert "apps/it.yaml" not in files or "Hunter" not in repr(report)


def test_a_schema_that_helm_cannot_use_blames_no_value():
    report = check(local(chart=schema(type=3)))

    assert not report.findings
    assert "helm cannot use its `values.schema.json`" in gaps(report)[0]


def test_a_library_and_an_object_with_no_api_version_cannot_be_installed():
    library = {"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0, type: library}"}
    bare = {"templates/config.yaml": "kind: ConfigMap\nmetadata: {name: web}\n"}

    assert found(local(chart=library)) == ["error chart-failed charts/web/Chart.yaml:1"]
    assert found(local(chart=bare)) == ["error refused-chart-object apps/web.yaml:10"]


def test_a_document_with_no_kind_among_the_crds_is_not_passed_over():
    (gap,) = gaps(check(local(chart={"crds/config.yaml": "apiVersion: v1\nmetadata: {name: web}\n"})))
    assert "renders a document with no `kind`" in gap


def test_encrypted_values_fit_anything():
    sealed = "replicas: ENC[AES256_GCM,data:AA==,type:int]\nsops: {mac: 'ENC[AES256_GCM,data:AA==]'}\n"
    files = local(FROM_SECRET, COUNTED) | {"apps/secret.yaml": holder("Secret", "settings", sealed)}
    report = check(files | cluster(spec="decryption: {provider: sops}"))

    assert (report.errors, gaps(report)) == ((), [])


@pytest.mark.parametrize(
    "chart",
    [
        COUNTED,
        config("{{ fail (printf `bad %s %s` .Values.tag (b64enc .Values.tag)) }}"),
        {"templates/config.yaml": manifest("ConfigMap", "{{ .Values.tag }}")},
    ],
)
def test_no_value_of_a_secret_shows(chart):
    files = local(FROM_SECRET, chart) | {"apps/secret.yaml": holder("Secret", "settings", "tag: Hunter_22\n")}
    (finding,) = check(files).findings

    assert (finding.path, finding.line) == ("apps/secret.yaml", 8)
    assert "Hunter_22" not in repr(finding) + diagnostic(finding)
    assert "SHVudGVyXzIy" not in repr(finding)


@pytest.mark.parametrize(
    ("value", "chart"),
    [
        ("'*Hunter_22@x'", config("a: {{ .Values.pin }}")),
        ("Hunter_22@x", config("{{ fail (urlquery .Values.pin) }}")),
        ('"Hunter\\t22"', schema(properties={"pin": {"pattern": "^v"}})),
        ("12345678", config("{{ fail (print .Values.pin) }}")),
        ("12345678", schema(properties={"pin": {"maximum": 5}})),
    ],
)
def test_nor_does_one_that_helm_writes_in_another_way(value, chart):
    files = local(FROM_SECRET, chart) | {"apps/secret.yaml": holder("Secret", "settings", f"pin: {value}\n")}
    (finding,) = check(files).findings

    assert "***" in finding.flux_says
    assert "Hunter" not in repr(finding)
    assert "2345678" not in repr(finding)


NESTED = config("a: {{ .Values.image.tag }}", "b: x{{ .Values.replicas }}", "c: x{{ .Values.greetings }}") | {
    "values.yaml": "replicas: 1\ngreeting: hello\nimage: {tag: one, name: web}\n"
}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("replica: 2", "replicas: 2"),
        ("tag: two", "image:\n    tag: two"),
        ("image:\n    tag: two\n    replicas: 2", "image:\n    tag: two\n  replicas: 2"),
    ],
)
def test_a_value_with_no_effect_is_put_where_the_chart_reads_it(written, meant):
    files = local(f"values:\n  {written}", NESTED)

    assert [each.split()[:2] for each in found(files)] == [["warning", "unused-value"]]
    assert fixed(files) == {"apps/web.yaml": release(f"values:\n  {meant}")}


@pytest.mark.parametrize("written", ["greetings: all", "unheard: 1"])
def test_a_value_that_the_chart_reads_or_that_is_near_nothing_is_left_alone(written):
    assert found(local(f"values:\n  {written}", NESTED)) == []


WORKLOAD = {"templates/config.yaml": deployment(namespace=None, container="resources: {{ toJson .Values.resources }}")}


def test_a_refused_object_stands_at_the_value():
    spec = "values:\n  other: 1GB\n  resources:\n    limits:\n      memory: 1GB"

    assert found(local(spec, WORKLOAD)) == ["error refused-chart-object apps/web.yaml:17"]
    assert found(local(spec.replace("memory: 1GB", "memory: 1Gi"), WORKLOAD)) == []


def test_a_like_switch_that_only_adds_another_object_is_not_blamed():
    extra = "{{ if .Values.extra.enabled }}\n" + manifest("ConfigMap", "extra") + "{{ end }}"
    workload = deployment(namespace=None, container="resources: {{ toJson .Values.sizes }}")
    chart = {"templates/config.yaml": workload, "templates/extra.yaml": extra}
    files = local("values:\n  extra: {enabled: false}\n  sizes: {enabled: false}", chart, "2.8.0")
    base = cluster(flux="2.8.0") | {"apps/README.md": ""}

    assert found(files, base) == ["error refused-chart-object apps/web.yaml:15"]


def test_an_unknown_field_is_an_error_only_under_server_side_apply():
    spec = "values:\n  resources:\n    limit: {cpu: 1}\n"
    files, empty = local(spec, WORKLOAD, "2.8.0"), cluster(flux="2.8.0") | {"apps/README.md": ""}
    warning, error = ([f"{severity} refused-chart-object apps/web.yaml:15"] for severity in ("warning", "error"))

    assert found(files, local(chart=WORKLOAD, flux="2.8.0")) == warning
    assert found(local(spec, WORKLOAD), cluster() | {"apps/README.md": ""}) == warning
    assert found(files, empty) == error
    assert found(local(spec + "upgrade: {serverSideApply: enabled}", WORKLOAD, "2.8.0")) == error
    assert found(local(spec, WORKLOAD, "2.7.0"), empty | cluster(flux="2.7.0")) == warning
    assert fixed(files) == {"apps/web.yaml": release(spec.replace("limit", "limits"))}


def test_a_template_with_an_unknown_field_fails_a_first_install_although_a_check_with_no_base_is_silent():
    chart = {"templates/config.yaml": deployment(namespace=None, container="resources: {limit: {cpu: 1}}")}
    files = local(chart=chart, flux="2.8.0")

    assert found(files) == []
    assert found(files, cluster(flux="2.8.0") | {"apps/README.md": ""}) == [
        "error refused-chart-object apps/web.yaml:10"
    ]


def test_a_removed_api_is_an_error_unless_the_chart_chose_it_by_asking():
    def budget(version):
        return {"templates/config.yaml": manifest("PodDisruptionBudget", "web", api_version=version)}

    asking = '{{ ternary "policy/v1beta1" "policy/v1" (.Capabilities.APIVersions.Has "policy/v1beta1") }}'
    old = budget("policy/v1beta1")
    assert found(local(chart=old, flux="2.10.0")) == ["error refused-chart-object apps/web.yaml:10"]
    assert found(local(chart=old)) == ["warning refused-chart-object apps/web.yaml:10"]
    assert found(local(chart=budget(asking))) == []


CRD = manifest(
    "CustomResourceDefinition",
    "widgets.example.com",
    None,
    """
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties: {spec: {type: object, properties: {size: {type: integer}}}}
    """,
    "apiextensions.k8s.io/v1",
)


def widget(size="big", namespace="default"):
    return {
        "clusters/prod/widget.yaml": manifest("Widget", "one", namespace, f"spec:\n  size: {size}\n", "example.com/v1")
    }


def about_widget(files, base=None, **options):
    return [each for each in found(files, base, **options) if "blocked-crd" not in each]


@pytest.mark.parametrize(
    ("name", "spec", "severity"),
    [
        ("templates/crd.yaml", "", "error"),
        ("crds/crd.yaml", "upgrade: {crds: CreateReplace}", "error"),
        ("crds/crd.yaml", "", "warning"),
        ("crds/crd.yaml", "install: {crds: Skip}\nupgrade: {crds: Skip}", None),
        ("crds/crd.yaml", "install: {crds: Skip}", "warning"),
    ],
)
def test_a_chart_s_crd_proves_an_error_only_if_it_is_kept_up_to_date(name, spec, severity):
    expected = [f"{severity} invalid-field clusters/prod/widget.yaml:7"] if severity else []

    assert about_widget(local(spec, {name: CRD}) | widget()) == expected


def test_a_chart_s_crd_gives_a_scope():
    files = local(chart={"crds/crd.yaml": CRD}) | widget(1, None)

    assert about_widget(files) == ["error missing-namespace clusters/prod/widget.yaml:4"]


def test_an_untouched_resource_does_not_block_when_its_crd_first_comes_into_view(hosts):  # noqa: F811
    url = hosts.web().add_chart(chart_files("web", "2.0.0", {"templates/crd.yaml": CRD}))
    head, base = (published(url, version) | widget() for version in ("2.0.0", "1.0.0"))

    assert about_widget(head, base, access=hosts.access()) == ["warning invalid-field clusters/prod/widget.yaml:7"]


def test_what_a_chart_renders_exists_for_references():
    inside = {
        "apps/inside.yaml": manifest("ServiceAccount", "one", "shop"),
        "apps/near.yaml": manifest("Namespace", "shops", None),
    }

    assert found(local() | inside) != []
    assert found(local(chart={"templates/home.yaml": manifest("Namespace", "shop", None)}) | inside) == []


def test_unrendered_releases_share_a_line_and_the_touched_one_comes_first():
    source = "{kind: HelmRepository, name: charts}"
    others = {f"apps/{number}.yaml": release("", "web", source, name=f"app-{number}") for number in range(30)}
    head, base = (published("https://charts.example.com", version) | others for version in ("2.0.0", "1.0.0"))
    report = check(head, base)

    assert (report.errors, report.coverage) == ((), Coverage(1, 0))
    touched, rest = gaps(report)
    assert touched.startswith("this change touches HelmRelease `web`, but the chart was not rendered")
    assert "and 26 more" in rest


def test_a_change_to_a_chart_s_files_counts():
    needy = "apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies: [{name: a, repository: 'https://example.com'}]\n"

    assert check(local(chart=config("a: b")), local()).coverage == Coverage(1, 1)
    assert check(local(chart={"Chart.yaml": needy}), local()).coverage == Coverage(1, 0)


@pytest.mark.parametrize(
    "spec",
    [
        "values: [1]",
        "values: ${ALL}",
        "valuesFrom: [3, {kind: Secret}, {kind: Secret, name: a, targetPath: '['}]",
        "postRenderers: [1, {kustomize: {patches: [2, {patch: 3}], images: [4]}}]",
        "commonMetadata: {labels: 1}\ninstall: 2\ntest: []\nreleaseName: --help",
        "chartRef: {kind: HelmChart}",
        "targetNamespace: ${HOME}",
    ],
)
def test_a_release_of_any_shape_gets_a_verdict(spec):
    report = check(local(spec) | OUTSIDE)

    assert report.stats.objects == 4
    assert report.findings or gaps(report)


@pytest.mark.parametrize(
    ("name", "text"),
    [("Chart.yaml", ""), ("Chart.yaml", "name: [\n"), ("Chart.yaml", "name: web\n"), ("values.yaml", "a: [\n")],
)
def test_a_chart_that_helm_cannot_load_is_an_error_in_its_file(name, text):
    assert found(local(chart={name: text}), local()) == [f"error chart-failed charts/web/{name}:1"]


def test_a_field_of_a_chart_object_is_traced_into_values_from():
    files = local(FROM_MAP, config("word: {{ .Values.word }}"))
    files["apps/map.yaml"] = holder("ConfigMap", "settings", "a: 1\nword: hello\n")
    fleet = Analyser(Context()).analyse_tree(tree(files)).fleet
    (rendered,) = fleet.clusters[0].releases[0].objects
    place = fleet.locate.field(rendered, ("data", "word"))
    assert (place.file.path, place.line) == ("apps/map.yaml", 9)
