"""What came from a Secret is masked, however short or changed, and a word that only looks like it is not."""

import pytest

from bot.core.analysis.redaction.lines import masked_lines
from bot.core.analysis.redaction.masks import MASK
from bot.core.commands.fix import fixed_files, repair
from bot.core.source.text import Text
from bot.report.markdown.summary import summary
from bot.report.text.summary import as_text
from tests.analysis.planted import FROM_SECRET, encoded, item, resource_set
from tests.charts.releases import config, holder, local, published, release
from tests.diff.shown import shown
from tests.repos import check, cluster, deployment, fixed, flux_kustomization, manifest, rendered, tree

VALUES_FROM = "valuesFrom: [{kind: Secret, name: values}]"
REMOTE = "https://github.com/example/widgets//crds?ref=v1.0.0"


def variables(text):
    secret = manifest("Secret", "vars", "flux-system", f"stringData: {{{text}}}\n")
    return cluster(spec=FROM_SECRET) | {"clusters/prod/vars.yaml": secret}


def settings(text, name="settings", namespace="default"):
    return {f"apps/{name}.yaml": manifest("ConfigMap", name, namespace, f"data:\n  {text}\n")}


@pytest.mark.parametrize(
    ("value", "written", "expected"),
    [
        ("ab", "x-${A}", "x-***"),
        ("0123456789abcdef", "${A:0:8}.example.com", "***.example.com"),
        ("plum", "${A^^}", "***"),
        ("a-b-c", "${A//-/_}", "***"),
        ("'[x, y]'", "${A}", ["***", "***"]),
        ("'{x: y}'", "${A}", {"***": "***"}),
    ],
)
def test_a_variable_is_masked_whatever_is_left_of_it(value, written, expected):
    files = variables(f"A: {value}") | settings(f"a: {written}\n  b: ab plum a-b-c")
    assert rendered(files)["ConfigMap/settings"]["data"] == {"a": expected, "b": "ab plum a-b-c"}


def test_a_variable_is_followed_into_a_child_kustomization():
    spec = "targetNamespace: ${A}\npostBuild: {substitute: {B: '${A}', C: ab}}"
    child = {"child/a.yaml": manifest("ConfigMap", "a", body="data:\n  b: ${B}\n  c: ${C}\n  d: cab\n")}
    found = rendered(variables("A: ab") | child | {"apps/a.yaml": flux_kustomization("child", "./child", spec)})
    assert found["ConfigMap/a"]["metadata"]["namespace"] == "***"
    assert (found["ConfigMap/a"]["data"]["b"], found["ConfigMap/a"]["data"]["d"]) == ("***", "cab")


def test_what_a_chart_makes_of_a_value_is_masked_and_nothing_else():
    chart = config(
        "cut: {{ .Values.word | trunc 2 }}",
        "hash: x{{ .Values.word | sha256sum }}",
        "url: https://{{ .Values.word }}.example.com",
        "same: https://github.com",
    )
    files = local(VALUES_FROM, chart) | {"apps/values.yaml": holder("Secret", "values", "word: github\n")}
    expected = {"cut": "***", "hash": "***", "url": "https://***.example.com", "same": "https://github.com"}
    assert rendered(files)["ConfigMap/web"]["data"] == expected


def test_a_chart_that_refuses_other_values_is_still_shown():
    check_mode = '{{ if ne .Values.mode "single" }}{{ fail "no" }}{{ end }}'
    chart = config("mode: {{ .Values.mode }}", "cut: x{{ .Values.token | trunc 2 }}", "own: kept", check_mode)
    files = local(VALUES_FROM, chart) | {"apps/v.yaml": holder("Secret", "values", "mode: single\ntoken: abcdef\n")}
    assert rendered(files)["ConfigMap/web"]["data"] == {"mode": "***", "cut": "***", "own": "kept"}


def test_a_password_for_a_chart_that_was_not_rendered_is_masked():
    def files(password):
        values = f"values:\n  auth:\n    existingSecret: login\n    adminPassword: {password}\n    user: ab"
        return published("https://charts.example.com", "1.0.0", values)

    assert "+ adminPassword: ***  # changed" in shown(files("ab"), files("cd"))
    values = rendered(files("ab"))["HelmRelease/web"]["spec"]["values"]
    assert values == {"auth": {"existingSecret": "login", "adminPassword": "***", "user": "ab"}}


def test_a_copy_of_a_secret_in_a_cluster_that_the_change_leaves_alone_is_masked():
    other = {"other/s.yaml": manifest("Secret", "login", body=f"data: {{key: {encoded('zx9hunter2qw7')}}}\n")}
    base = cluster() | settings("a: b") | cluster("staging", "./other") | other
    assert "+a: --key=***" in summary(check(base | settings("a: --key=zx9hunter2qw7"), base)).replace("+ ", "+")


@pytest.mark.parametrize("word", ["github", "github.com", "example", "widgets", "https"])
@pytest.mark.parametrize("key", ["provider", "password"])
@pytest.mark.parametrize("use", ["a: b", "a: ${KEY}"])
def test_a_common_word_in_a_secret_masks_no_url(word, key, use):
    files = variables(f"{key}: {word}") | settings(use.replace("KEY", key) + f"\n  url: {REMOTE}")
    files["apps/kustomization.yaml"] = f"resources:\n  - settings.yaml\n  - {REMOTE}\n"
    text = as_text(check(files))
    assert REMOTE in text
    assert "***" not in text
    assert rendered(files)["ConfigMap/settings"]["data"]["url"] == REMOTE


def test_a_common_word_in_a_secret_is_not_masked_in_what_kustomize_says():
    secret = manifest("Secret", "login", body="stringData: {level: error, verb: find, user: github}\n")
    patch = "patches:\n  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: github}}'\n"
    files = cluster() | {"apps/s.yaml": secret, "apps/kustomization.yaml": f"resources: [s.yaml]\n{patch}"}
    (finding,) = check(files).findings
    assert "github" in finding.flux_says
    assert "***" not in repr(finding)


def test_a_common_word_in_a_secret_is_not_masked_in_what_helm_says():
    chart = config('{{ fail "see https://github.com/example for the template" }}', "a: {{ .Values.a }}")
    files = local(VALUES_FROM, chart) | {"apps/v.yaml": holder("Secret", "values", "a: github\nb: template\n")}
    assert "see https://github.com/example for the template" in check(files).findings[0].flux_says


@pytest.mark.parametrize(
    "chart",
    [
        config('{{ fail (print "bad " .Values.a) }}'),
        config('{{ if len .Values.a | eq 4 | and (hasPrefix "p" .Values.a) }}{{ fail .Values.a }}{{ end }}'),
        config("{{ fail (trunc 3 .Values.a) }}"),
        {"templates/named.yaml": manifest("ConfigMap", "x_{{ trunc 3 .Values.a }}")},
    ],
)
def test_a_word_that_helm_repeats_is_masked(chart):
    report = check(local(VALUES_FROM, chart) | {"apps/v.yaml": holder("Secret", "values", "a: plum\n")})
    assert report.findings
    assert "plu" not in repr(report)


def test_a_reference_to_a_secret_hides_nothing():
    spec = f"{VALUES_FROM}\nvalues:\n  env:\n    - name: A\n      value: shown\n     b: c"
    assert "***" not in as_text(check(cluster() | {"apps/web.yaml": release(spec)}))


def test_nor_does_one_that_is_commented_out():
    text = "valuesFrom:\n  # - targetPath: a\n  #   kind: Secret\n  #   name: b\nvalues:\n  # tag: latest\n"
    assert masked_lines(Text(text)) == text.splitlines()


def test_what_follows_a_secret_in_a_resource_set_is_shown():
    secret = manifest("Secret", "login", body="stringData:\n  a: ab\n")
    body = "  resources:\n" + item(secret, 4) + item(manifest("ConfigMap", "c", body="data:\n  a: cd\n"), 4)
    resources = rendered(cluster() | {"apps/set.yaml": resource_set(body)})["ResourceSet/teams"]["spec"]["resources"]
    assert (resources[0]["stringData"], resources[1]["data"]) == ({"a": "***"}, {"a": "cd"})


@pytest.mark.parametrize("value", ["zx9hunter2qw7", "plum", "ab"])
def test_no_fix_copies_a_neighbours_namespace_from_a_secret(value):
    base = variables(f"NS: {value}") | settings("a: b", "a", "${NS}") | settings("a: b", "b", "${NS}")
    files = base | settings("a: b", "c", None)
    written = [*fixed(files).values(), *map(bytes.decode, fixed_files(tree(files), tree(base)).values())]
    (finding,) = check(files).findings
    assert not [text for text in (*written, str(finding.help), *map(str, finding.notes)) if f" {value}" in text]
    assert f"`{value}`" not in as_text(check(files))


def test_a_fix_may_write_a_word_that_a_secret_has_too():
    files = variables("NS: default") | settings("a: b", "a") | settings("a: b", "c", None)
    assert "namespace: default" in fixed(files)["apps/c.yaml"]


def test_a_patch_leaves_a_masked_line_out_of_its_context():
    files = cluster() | {"apps/s.yaml": manifest("Secret", "login", None, "stringData:\n  a: b\n")}
    assert repair(tree(files), unsafe=True).patch.endswith("   name: login\n+  namespace: default\n stringData:\n")


@pytest.mark.parametrize(
    ("value", "field"), [("99999", "ports:\n  - containerPort: ${A}"), ("Xy", "imagePullPolicy: ${A}")]
)
def test_a_finding_does_not_quote_a_variable(value, field):
    report = check(variables(f"A: '{value}'") | {"apps/d.yaml": deployment(container=field)})
    assert report.findings
    assert value not in as_text(report)


def test_a_lost_separator_after_a_secret_is_still_put_back():
    secret = manifest("Secret", "login", body="stringData:\n  password: zx9hunter2qw7\n")
    other = deployment().replace("main:1", "main:4f9a7c2e1b")
    assert fixed(cluster() | {"apps/a.yaml": secret + other}) == {"apps/a.yaml": f"{secret}---\n{other}"}


def test_the_data_of_other_kinds_is_shown():
    rule = "spec:\n  generate:\n    apiVersion: v1\n    kind: LimitRange\n    name: a\n    data:\n      max: 2\n"
    policy = {"apps/a.yaml": manifest("Policy", "a", body=rule, api_version="kyverno.io/v1")}
    assert rendered(cluster() | policy)["Policy/a"]["spec"]["generate"]["data"] == {"max": 2}
    broken = manifest("ConfigMap", "a", body="data:\n  a: b\n").replace("kind: ", "kind:")
    assert MASK not in "".join(masked_lines(Text(broken)))


def test_an_encrypted_secret_does_not_hide_a_broken_one_in_its_file():
    encrypted = manifest(
        "Secret", "a", body="data: {a: 'ENC[AES256_GCM,data:x]'}\nsops:\n  mac: ENC[AES256_GCM,data:x]\n"
    )
    broken = manifest("Secret", "b", body="stringData:\n  a: zx9hunter2qw7\n  b: [\n")
    files = cluster() | settings("a: zx9hunter2qw7") | {"apps/secrets.yaml": f"{encrypted}---\n{broken}"}
    assert rendered(files)["ConfigMap/settings"]["data"] == {"a": MASK}


@pytest.mark.parametrize("with_base", [False, True])
def test_a_cached_finding_shows_no_chart_value_that_ends_up_in_a_secret(tmp_path, with_base):
    secret = manifest("Secret", "web", body="stringData:\n  word: {{ .Values.word }}\n")
    chart = {"templates/secret.yaml": secret, "values.yaml": "word: a\nreplicas: 1\n"}
    files = local("values:\n  word: marzipan\n  replicaz: 2", chart)
    for _ in ("cold", "warm"):
        report = check(files | {"README": "new"}, files if with_base else None, cache=tmp_path)
        (finding,) = report.existing if with_base else report.findings
        assert finding.excerpt.lines == (f"    word: {MASK}", "    replicaz: 2")
