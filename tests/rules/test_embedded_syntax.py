import base64
import json
from textwrap import indent

import pytest

from bot.core.rules.syntax import parsers
from bot.report.json_format import as_json
from bot.report.text.summary import as_text
from tests.charts.releases import config, holder, local, published
from tests.repos import check, cluster, deployment, fixed, found, manifest


def with_file(key, text, kind="ConfigMap", spec=""):
    """The text starts on line 8 of apps/a.yaml."""
    return cluster(spec=spec) | {"apps/a.yaml": holder(kind, "a", text, key)}


def at(line, path="apps/a.yaml"):
    return [f"warning embedded-syntax {path}:{line}"]


def with_rule(expr="up == 0", summary="down", kind="PrometheusRule", api="monitoring.coreos.com/v1"):
    """The expression is on line 11, and the summary on line 13."""
    body = "spec:\n  groups:\n    - name: a\n      rules:\n        - alert: Down\n"
    body += f"          expr: {json.dumps(expr)}\n          annotations:\n            summary: {json.dumps(summary)}\n"
    return cluster() | {"apps/a.yaml": manifest(kind, "a", body=body, api_version=api)}


@pytest.mark.parametrize(
    ("key", "text", "line"),
    [
        ("a.yaml", "a: 1\nb:\n  c: 1\n d: 2\n", 4),
        ("a.yml", "a: 1\n---\nb: 1\nc: d: e\n", 4),
        ("a.yaml", "a: 1\nb: 'open\nc: 2\n", 2),
        ("a.yaml", "a: '{{ .Name }}'\nb: 1\nc: 2\nd: e: f\n", 4),
        ("a.json", '{\n  "a": 1,\n  "b": tru\n}\n', 3),
        ("a.json", '{\n  "a": [1\n', 2),
        ("a.json", '{\n  "legend": "{{pod}} ${DS}",\n}\n', 2),
        ("a.toml", "[a]\nb = 1\nc = word\n", 3),
        ("a.toml", "[a]\nb = 1\n[a]\n", 3),
        ("a.py", "import os\n\nif os.name\n    pass\n", 3),
        ("a.py", "def f():\n    a = 1\n  b = 2\n", 3),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_fault_stands_at_its_line(key, text, line, ending):
    files = with_file(key, text)
    assert found(files | {"apps/a.yaml": files["apps/a.yaml"].replace("\n", ending)}) == at(7 + line)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("a.yaml", "a: !secret b\nc: !include_dir_list d\ne: !!python/name:x.y\n"),
        ("a.yaml", "%YAML 1.2\n--- !tagged\na: 1\n...\n"),
        ("a.yaml", "a: &x 1\n---\nb: *x\n"),
        ("a.yaml", "a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}\n"),
        ("a.yaml", "a: {{ .Values.a }}-x\nb: 1\n"),
        ("a.yaml", "a: {{ toYaml .Values.a | nindent 2 }}\n  b: 1\n"),
        ("a.yaml", "a: 1\n{% for b in c %}\n- d\n{% endfor %}\n"),
        ("a.yaml", "a: @PORT@\nb: 1\n"),
        ("a.yaml.tmpl", "a: b: c\nd\n"),
        ("a.json", '// why\n{"a": 1,\n}\n'),
        ("a.json", '{"a": 1 /* why */\n}\n'),
        ("appsettings.json", '{"a": 1,\n}\n'),
        ("a.json", '{"a": 1}\n{"a": 2}\n'),
        ("a.json", '{\n"port": ${PORT}\n}\n'),
        ("a.json", '{\n"name": "{{ index . "name" }}"\n}\n'),
        ("a.json", "vault:secret/data/app#config"),
        ("a.json", ""),
        ("a.toml", "a = {\n  b = 1,\n}\n"),
        ("a.toml", "port = $PORT\nb = 1\n"),
        ("a.toml", "YSA9IDEK\nYiA9IDIKYw==\n"),
        ("a.py", "a = 1\ntype A = int\n"),
        ("a.py", "a = 1\ndef first[T](a: T): ...\n"),
        ("a.py", 'a = {}\nprint(f"{a["b"]}")\n'),
        ("a.py", "try:\n    pass\nexcept KeyError, ValueError:\n    pass\n"),
        ("a.py", 'import os\nprint "old"\n'),
        ("a.py", "import re\nre.compile('\\d')\nreturn 1\n"),
        ("py", "not python at all\n!\n"),
    ],
)
def test_templates_and_dialects_are_left_alone(key, text, recwarn):
    assert found(with_file(key, text)) == []
    assert not [each for each in recwarn if "escape" in str(each.message)]


def test_a_variable_counts_with_its_value():
    spec = "postBuild: {substitute: {PORT: eighty}}"
    assert found(with_file("a.toml", "a = 1\nport = ${PORT}\n", spec=spec)) == at(9)


def test_a_variable_that_is_not_known_hides_no_other_line():
    spec = "postBuild: {substituteFrom: [{kind: Secret, name: outside}]}"
    assert found(with_file("a.toml", "port = ${PORT}\nb = 1\n", spec=spec)) == []
    assert found(with_file("a.toml", "host = '${HOST}'\nb = 1\nc = d\n", spec=spec)) == at(10)


@pytest.mark.parametrize(
    ("key", "text", "repaired"),
    [
        ("a.json", '{\n  "a": [1, 2,]\n}\n', '{\n  "a": [1, 2]\n}\n'),
        ("a.json", "[\n  {},\n  {},\n\n]\n", "[\n  {},\n  {}\n\n]\n"),
        ("a.json", "[\n  {}\n  {}\n]\n", "[\n  {},\n  {}\n]\n"),
        ("a.yaml", "a: 1\nb: one: two\n", 'a: 1\nb: "one: two"\n'),
    ],
)
def test_fixes(key, text, repaired):
    assert fixed(with_file(key, text)) == {"apps/a.yaml": with_file(key, repaired)["apps/a.yaml"]}
    assert fixed(with_file(key, text), unsafe=False) == {}


def generated(generator, text):
    volume = "{name: a, configMap: {name: a}}" if generator == "configMap" else "{name: a, secret: {secretName: a}}"
    return cluster() | {
        "apps/kustomization.yaml": f"namespace: default\nresources: [web.yaml]\n{generator}Generator:\n"
        "  - {name: a, files: [config.json=in.json]}\n",
        "apps/web.yaml": deployment(pod=f"volumes: [{volume}]"),
        "apps/in.json": text,
    }


@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_generators_file_has_the_finding_and_the_fix(mark, ending):
    text = mark + ending.join(["{", '  "a": 1,', '  "b": 2,', "}", ""])
    assert found(generated("configMap", text)) == at(3, "apps/in.json")
    assert fixed(generated("configMap", text)) == {"apps/in.json": text.replace("2,", "2")}


def test_no_part_of_a_secret_is_shown():
    text = "[hunter]\nswordfish = 1\n[hunter]\n"
    encoded = manifest("Secret", "a", body=f"data:\n  a.toml: {base64.b64encode(text.encode()).decode()}\n")
    for files, line, path in [
        (with_file("a.toml", text, "Secret"), 10, "apps/a.yaml"),
        (cluster() | {"apps/a.yaml": encoded}, 7, "apps/a.yaml"),
        (generated("secret", '{\n"a": "hunter",\n"b": "swordfish",\n}\n'), 3, "apps/in.json"),
    ]:
        report = check(files)
        assert found(files) == at(line, path)
        assert not any(word in as_text(report) + as_json(report) for word in ("hunter", "swordfish"))


def test_no_part_of_a_variable_from_a_secret_is_shown():
    files = with_file("a.toml", "[${X}]\n[${X}]\n", spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
    files["clusters/prod/vars.yaml"] = manifest("Secret", "vars", "flux-system", "stringData: {X: hunter.swordfish}\n")
    assert found(files) == at(9)
    assert "hunter" not in as_json(check(files))


def test_what_sops_encrypted_is_not_read():
    assert found(with_file("a.json", '{"a": "ENC[AES256_GCM,data:x]",\n}\n', "Secret")) == []


def test_values_are_read_without_their_chart():
    spec = "values:\n  hub:\n    extraConfig:\n      login: |\n        import os\n        print(state:)\n"
    files = published("https://charts.example.com", "1.0.0", spec, chart="jupyterhub")
    assert found(files) == at(18, "apps/web.yaml")
    assert found(published("https://charts.example.com", "1.0.0", spec, chart="other")) == []


@pytest.mark.parametrize("key", ["app.toml", "settings"])
def test_a_value_that_a_chart_copies_is_reported_once_at_the_value(key):
    chart = config(f'app.toml: {{{{ index .Values "{key}" | quote }}}}')
    assert found(local(f"values:\n  {key}: |\n    a = 1\n    b = word\n", chart)) == at(16, "apps/web.yaml")


def test_a_values_file_is_left_to_its_own_rule():
    files = local("valuesFrom: [{kind: ConfigMap, name: a}]", config("a: b")) | with_file(
        "values.yaml", "a: b: c\nd: 1\n"
    )
    assert found(files) == ["error invalid-values apps/a.yaml:8"]


def test_an_old_fault_is_not_the_changes():
    broken = with_file("a.py", "a = 1\nif a\n")
    assert found(broken, with_file("a.py", "a = 1\nb = 2\n")) == at(9)
    assert found(broken | {"apps/b.yaml": manifest("ConfigMap", "b")}, broken) == []


@pytest.mark.parametrize(
    "expr",
    [
        "sum(rate(a[5m])",
        "rate(a)",
        "a{b=c}",
        'a{b=~"x\\.y"}',
        'a{b=~"*x"}',
        "a = 1",
        'a{b="c}',
        'a{b!~"(?!c)"}',
        "a[5min]",
        "a > 5%",
        "incrase(a[5m])",
    ],
)
def test_promql_that_prometheus_refuses(expr):
    assert found(with_rule(expr)) == at(11)


@pytest.mark.parametrize(
    "expr",
    [
        'sum(rate({app="a"} |= "error" [5m])) > 1',
        'count_over_time({app="a"} != "ok" [5m])',
        "rate(a[5m + 1m])",
        "rate(a[5m] anchored)",
        "a offset (1m * 2)",
        "a > 1_000",
        "a{b=~`x\\.y`}",
        'a{b=~"\\\\Qx\\\\E"}',
        "holt_winters(a[5m], 0.5, 0.5)",
        "xrate(a[5m])",
        "a offset 1e999",
        '{a!=""}',
        'a{b=~"x\\\\.y|\\u00e9", c="(\\"#"}',
        "a{b=~'x{1,2}{'}",
        "a > ${LIMIT}",
        "a # (comment\n> 1",
    ],
)
def test_other_dialects_of_promql(expr):
    assert found(with_rule(expr)) == []


def test_metricsql_is_left_alone_unless_something_is_left_open():
    operator = {"apps/vm.yaml": manifest("VMAlert", "a", api_version="operator.victoriametrics.com/v1beta1")}
    assert found(with_rule("rate(a) default 0") | operator) == []
    assert found(with_rule(summary="{{ $expr }} since {{ $activeAt }}") | operator) == []
    assert found(with_rule("sum(rate(a)") | operator) == at(11)
    assert found(with_rule("rate(a)", kind="VMRule", api="operator.victoriametrics.com/v1beta1")) == []


def test_a_misspelt_function_has_a_fix():
    assert fixed(with_rule("incrase(a[5m]) > 1")) == {"apps/a.yaml": with_rule("increase(a[5m]) > 1")["apps/a.yaml"]}


@pytest.mark.parametrize(
    ("summary", "is_broken"),
    [
        ('{{ $labels.pod | default "none" }}', True),
        ("{{ $label.pod }}", True),
        ('by default {{ $labels.default }} {{ printf "default $x" }} {{/* default */}}', False),
        ('{{ range $i, $it := query "up" }}{{ $it | first | newFunction }}{{ $.Value }}{{ end }}', False),
    ],
)
def test_an_alerts_template(summary, is_broken):
    assert found(with_rule(summary=summary)) == (at(13) if is_broken else [])


@pytest.mark.parametrize(("call", "expected"), [("default", at(12)), ("join", [])])
def test_a_receivers_template(call, expected):
    text = f'{{{{- range .Alerts }}}}\n  {{{{- $text := {call} "none" .Labels }}}}\n{{{{- end }}}}\n'
    body = "spec:\n  receivers:\n    - name: a\n      pushoverConfigs:\n        - message: |\n" + indent(text, " " * 12)
    files = {
        "apps/a.yaml": manifest("AlertmanagerConfig", "a", body=body, api_version="monitoring.coreos.com/v1alpha1")
    }
    assert found(cluster() | files) == expected


@pytest.mark.parametrize("parse", ["yaml", "json", "toml", "python", "promql"])
@pytest.mark.parametrize("unit", ["[", "(", "a = [", "a+", "a.", "\0", "9"])
def test_no_parser_fails_on_hostile_text(parse, unit):
    fault = getattr(parsers, f"{parse}_fault")(unit * 4000)
    assert fault is None or fault.line == 1


def test_text_that_would_take_a_parser_minutes():
    assert parsers.promql_fault("a{" + 'b=~"\\\\w{150}",' * 1000 + "}") is None
    assert parsers.python_fault("x = (a" + "\n" * 200_000 + "b)")
    assert parsers.toml_fault("".join(f"k{at}.{'a.' * 900}a = 1\n" for at in range(500)) + "=") is None
