"""Values that a bump or an edit leaves with no effect."""

import json
from textwrap import indent

import pytest

from bot.core.flux.helm.rendering import value_trials
from bot.core.tools import runner
from tests.charts.releases import TEMPLATE, config, gaps, holder, local, published, release
from tests.hosts import Hosts, chart_files
from tests.repos import check, cluster, found, places

GATED = ("{{- if .Values.ingress.enabled }}", "host: {{ .Values.ingress.host | quote }}", "{{- end }}")
OFF = "ingress: {enabled: false, host: ''}\n"


def chart(defaults, *lines, **files):
    return config("name: web", *lines) | {"values.yaml": defaults} | files


def spec(values):
    return "values:\n" + indent(values, "  ")


def bump(values, old, new, more=""):
    return check(local(more + spec(values), new, version="2.0.0"), local(more + spec(values), old))


def messages(report):
    return [str(each.message).replace(" of HelmRelease `web`", "") for each in report.findings]


def written(values, own, before="", more=""):
    return check(local(more + spec(values), own), local(more + (before and spec(before)), own))


def values_after_fix(report, values):
    (finding,) = report.findings
    lines = release(spec(values)).splitlines()
    for hunk in reversed(finding.fix.hunks):
        lines[hunk.line - 1 : hunk.line - 1 + len(hunk.old)] = hunk.new
    return "".join(f"{line}\n" for line in lines[13:])


@pytest.fixture
def runs(monkeypatch):
    builds, real = [], runner.carry_out
    monkeypatch.setattr(runner, "carry_out", lambda build: builds.append(build) or real(build))
    return lambda: sum(each.program.name == "helm" for each in builds)


def test_a_dead_subtree_is_one_finding_at_the_version():
    values = "tracing:\n  jaeger: {address: 'a:1', rate: 3, local: true}\nkept: 1\nnever: read\n"
    old = chart("tracing: {}\n", "a: {{ toJson .Values.tracing.jaeger | quote }}", "b: x{{ .Values.kept }}")
    report = bump(values, old, chart("tracing: {}\n", "b: x{{ .Values.kept }}"))

    assert places(report.findings) == ["warning dropped-value charts/web/Chart.yaml:3"]
    assert messages(report) == ["the value `tracing.jaeger` no longer has any effect"]


def test_a_chart_from_a_repository_is_tried_too(tmp_path):
    with Hosts(tmp_path) as hosts:
        web = hosts.web()
        for version, files in (("1.0.0", {}), ("2.0.0", chart(""))):
            url = web.add_chart(chart_files("web", version, files))
        head, base = (published(url, version, spec("greeting: hi\n")) for version in ("2.0.0", "1.0.0"))

        assert found(head, base, access=hosts.access()) == ["warning dropped-value apps/web.yaml:11"]


@pytest.mark.parametrize(
    ("values", "new"),
    [
        ("a: word\n", chart("a: word\n", "a: {{ .Values.a }}")),
        ("a: word\n", chart("", 'a: {{ index .Values (print "a") | b64enc }}')),
        ("a: word\n", chart("b: '{{ .Values.a }}'\n", "a: {{ tpl .Values.b . }}")),
        ("a: 3\n", chart("", "a: {{ toJson .Values | quote }}")),
        ("a: word\n", chart("a: word\n", 'a: x{{ if eq .Values.a "other" }}y{{ end }}')),
        ("a: word\n", chart("", "a: x{{ if .Release.IsUpgrade }}{{ .Values.a }}{{ end }}")),
        ("a: word\n", chart("", 'a: x{{ if .Capabilities.APIVersions.Has "a.io/v1" }}{{ .Values.a }}{{ end }}')),
        ("a: word\n", chart("", 'a: x{{ if lookup "v1" "Secret" "a" "b" }}{{ .Values.a }}{{ end }}')),
        (
            "a: true\n",
            chart("", '{{ if not (or (.Capabilities.APIVersions.Has "v1") .Values.a) }}{{ fail "no" }}{{ end }}'),
        ),
        ("a: word\n", chart("", "a: {{ (genCA .Values.a 1).Cert | b64enc }}")),
        ("a: word\n", chart("", "a: {{ htpasswd .Values.a `b` | quote }}")),
        ("a: word\n", chart("", '{{- $_ := required "a is needed" .Values.a }}')),
    ],
)
def test_a_value_that_may_still_be_read_is_left_alone(values, new):
    assert messages(bump(values, chart("", "a: x{{ .Values.a }}"), new)) == []


def test_values_that_hide_each_other_are_alive():
    own = "a: x{{ if ne .Values.a .Values.b }}y{{ end }}"

    assert messages(bump("a: true\nb: true\n", chart("", own), chart("", own, "more: text"))) == []


def test_random_output_hides_no_dead_value():
    old, new = (chart("", "key: {{ randAlphaNum 9 | quote }}", *more) for more in (["a: {{ .Values.a }}"], []))

    assert messages(bump("a: word\n", old, new)) == ["the value `a` no longer has any effect"]


def test_a_key_in_a_list_and_a_global_of_a_subchart_are_tried():
    def version(*lines):
        sub = chart_files("sub", "1.0.0", {"templates/config.yaml": config(*lines)["templates/config.yaml"]})
        files = {f"charts/sub/{name}": text.replace("{{ .Release.Name }}", "sub") for name, text in sub.items()}
        return chart("", **files)

    kept = "a: x{{ range .Values.hosts }}{{ .name }}{{ end }}{{ .Values.global.on2 }}"
    old = version(kept, "b: x{{ range .Values.hosts }}{{ .port }}{{ end }}{{ .Values.global.size }}")
    report = bump("global: {on2: true, size: 2}\nsub:\n  hosts: [{name: a, port: 1}]\n", old, version(kept))

    assert sorted(each.split("`")[1] for each in messages(report)) == ["global.size", "sub.hosts[0].port"]


def test_values_files_are_tried_too():
    def files(own, text, version="1.0.0"):
        listed = "valuesFiles: [charts/web/values.yaml, prod.yaml]"
        return local(chart=own, version=version, chart_spec=listed) | {"prod.yaml": text}

    old = chart(OFF + "size: 1\n", *GATED, "size: x{{ .Values.size }}")
    base = files(old, "size: 2\n")

    assert found(files(old, "size: 2\ningress:\n  host: a\n"), base) == ["warning unused-value prod.yaml:3"]
    assert messages(check(files(chart(OFF, *GATED), "size: 2\n", "2.0.0"), base)) == [
        "the value `size` no longer has any effect"
    ]


def test_what_a_chart_sets_for_the_dependency_that_it_wraps_is_tried():
    def files(own, version):
        wrapper = local(chart={"values.yaml": "sub:\n  greeting: hi\n"}, version=version)
        del wrapper[TEMPLATE]
        return wrapper | {f"charts/web/charts/sub/{name}": it for name, it in chart_files("sub", version, own).items()}

    report = check(files(chart(""), "2.0.0"), files({}, "1.0.0"))

    assert messages(report) == ["the value `sub.greeting` no longer has any effect"]


def test_values_that_restated_defaults_share_a_finding():
    old = chart("a: 1\nb: 2\nc: false\n", "a: x{{ .Values.a }}{{ .Values.b }}{{ .Values.c }}")

    assert messages(bump("a: 1\nb: 2\nc: false\n", old, chart(""))) == [
        "the values `a` and `b` no longer have any effect"
    ]


@pytest.mark.parametrize("value", ["false", "0", "{}"])
def test_an_empty_value_is_dropped_if_it_mattered_that_it_was_written(value):
    old = chart("", 'a: x{{ hasKey .Values "a" }}{{ if .Values.b }}y{{ end }}')

    assert messages(bump(f"a: {value}\nb: false\n", old, chart(""))) == ["the value `a` no longer has any effect"]


def test_a_value_that_breaks_the_chart_when_altered_ends_no_other_trial(runs):
    kept = ("a: x{{ if .Values.a }}{{ .Values.none.such }}{{ end }}", "c: x{{ .Values.c }}")
    report = bump("a: 0\nb: 1\nc: 1\n", chart("", *kept, "b: x{{ .Values.b }}"), chart("", *kept))

    assert messages(report) == ["the value `b` no longer has any effect"]
    assert runs() <= 8


def test_what_the_change_turns_off_itself_is_not_dropped():
    head = local(spec("ingress: {enabled: false, host: a}\n"), chart(OFF, *GATED, "more: text"), version="2.0.0")

    assert found(head, local(spec("ingress: {enabled: true, host: a}\n"), chart(OFF, *GATED))) == []


def test_a_new_switch_is_named_and_set():
    values = "ingress:\n  host: a\n"
    report = bump(values, chart(OFF, GATED[1]), chart(OFF, *GATED))

    assert values_after_fix(report, values) == "    ingress:\n      enabled: true\n      host: a\n"


LOGS = "logs:\n  general:\n    level: debug  # for now\n  access:\n    enabled: true\nother: 1\n"
OLD_LOGS = chart(
    "logs: {general: {level: info}, access: {enabled: false}}\n",
    "level: {{ .Values.logs.general.level }}",
    "access: x{{ .Values.logs.access.enabled }}",
)
STRICT = json.dumps({"additionalProperties": False, "properties": {"log": {}, "accessLog": {}, "other": {}}})


def new_logs(access="x", **files):
    lines = "level: {{ .Values.log.level }}", f"access: {access}{{{{ .Values.accessLog.enabled }}}}"
    return chart("log: {level: info}\naccessLog: {enabled: false}\n", *lines, **files)


@pytest.mark.parametrize(("files", "rule"), [({}, "dropped-value"), ({"values.schema.json": STRICT}, "invalid-values")])
def test_each_part_moves_to_its_successor(files, rule):
    report = bump(LOGS, OLD_LOGS, new_logs(**files))

    assert [each.rule for each in report.findings] == [rule]
    assert values_after_fix(report, LOGS) == indent(
        "log:\n  level: debug  # for now\naccessLog:\n  enabled: true\nother: 1\n", "    "
    )


def test_a_successor_that_does_something_else_is_named_and_no_fix():
    (finding,) = bump(LOGS, OLD_LOGS, new_logs("y")).findings

    assert "`logs.access` to `accessLog`" in str(finding.help)
    assert finding.fix is None


def test_the_same_text_in_another_part_of_a_file_is_no_successor():
    old, new = (
        chart(f"{key}: ''\n", "file: |", f"  {part}:", f"    {{{{ .Values.{key} }}}}")
        for key, part in (("extraClient", "client"), ("extraLimits", "limits"))
    )
    (finding,) = bump("extraClient: 'wait: 1'\n", old, new).findings

    assert "extraLimits" not in str(finding.help)


def test_no_spelling_is_offered_that_fits_the_schema_and_loses_a_value():
    own = new_logs(**{"values.schema.json": STRICT})

    assert check(local(spec(LOGS), own)).findings[0].fix is None
    assert check(local(spec("logs:\n  level: debug\n"), own)).findings[0].fix


def test_a_written_value_gets_its_switch():
    values = "ingress:\n  host: a\n"
    report = written(values, chart(OFF, *GATED))

    assert places(report.findings) == ["warning unused-value apps/web.yaml:15"]
    assert values_after_fix(report, values) == "    ingress:\n      enabled: true\n      host: a\n"


def test_a_switch_elsewhere_is_named_and_one_that_is_written_stays():
    own = chart("auto: {enabled: false}\n", "a: x{{ if not .Values.auto.enabled }}{{ .Values.replicas }}{{ end }}")
    (finding,) = written("auto: {enabled: true}\nreplicas: 3\n", own, "auto: {enabled: true}\nreplicas: 2\n").findings

    assert (str(finding.help), finding.fix) == ("set `auto.enabled: false`", None)


@pytest.mark.parametrize(
    ("values", "before"),
    [
        ("ingress: {enabled: false, host: a}\n", ""),
        ("ingress: {host: a}\nsize: 2\n", "ingress: {host: a}\n"),
        ("ingress: {host: ''}\n", ""),
        ("shared: &size 3\nsize: *size\n", ""),
        ("size: 2\n", "size: 1\nunheard: 1\n"),
    ],
)
def test_a_value_that_is_old_or_meant_is_left_alone(values, before):
    assert messages(written(values, chart(OFF, *GATED, "size: x{{ .Values.size }}"), before)) == []


@pytest.mark.parametrize("values", ["web:\n  resources: {limits: 1}\n", "providers.yaml: {a: 1}\n"])
def test_no_place_is_offered_where_the_value_does_not_fit(values):
    own = chart("web: {port: 1}\nresources: {web: {}}\nproviders: {}\n")

    assert [each.fix for each in written(values, own).findings] == [None]


def test_a_switch_that_cannot_be_seen_may_be_on():
    own, unseen = chart(OFF, *GATED), "valuesFrom: [{kind: Secret, name: outside}]\n"
    outside = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")
    head, base = (local(spec(f"ingress: {{enabled: '${{ON}}', host: {it}}}\n"), own) | outside for it in "ba")

    assert found(head, base) == []
    assert messages(written("ingress: {host: a}\nunheard: 1\n", own, more=unseen)) == [
        "the value `unheard` has no effect"
    ]


def test_values_that_another_release_reads_are_left_alone():
    def files(text):
        uses = "valuesFrom: [{kind: ConfigMap, name: shared}]\n"
        other = release(uses + spec("ingress: {enabled: true}\n"), name="other")
        return local(uses, chart(OFF, *GATED)) | {
            "apps/b.yaml": other,
            "apps/c.yaml": holder("ConfigMap", "shared", text),
        }

    assert found(files("ingress:\n  host: b\n"), files("ingress:\n  host: a\n")) == []


def test_a_secret_shows_only_its_keys():
    def files(own, version):
        secret = {"apps/secret.yaml": holder("Secret", "it", "token: hunter2hunter2\n")}
        return local("valuesFrom: [{kind: Secret, name: it}]", own, version=version) | secret

    report = check(files(chart(""), "2.0.0"), files(chart("", "a: {{ .Values.token }}"), "1.0.0"))

    assert messages(report) == ["the value `token` no longer has any effect"]
    assert "hunter2" not in repr(report.findings)


def test_many_values_take_few_runs(runs):
    values = "".join(f"v{at}: {(at + 1, 'true', 'word')[at % 3]}\n" for at in range(300))
    old, new = (chart("", *(f"v{at}: x{{{{ .Values.v{at} }}}}" for at in range(first, 300))) for first in (0, 1))

    assert messages(bump(values, old, new)) == ["the value `v0` no longer has any effect"]
    assert runs() <= 8


def test_an_unchanged_release_and_a_cached_bump_cost_nothing(runs, tmp_path):
    base, head = local(spec("greeting: hi\n")), local(spec("greeting: hi\n"), chart(""), version="2.0.0")
    check(base | {"apps/more.yaml": holder("ConfigMap", "more", "a")}, base, cache=tmp_path)
    assert runs() == 1

    cold, count = check(head, base, cache=tmp_path), runs()

    assert (messages(check(head, base, cache=tmp_path)), runs()) == (messages(cold), count)
    assert cold.findings


def test_a_bump_that_clusters_share_is_tried_once(runs):
    def files(*names, **options):
        own = local(spec("greeting: hi\n"), **options)
        return own | {
            path.replace("prod", name): text.replace("prod", name) for name in names for path, text in own.items()
        }

    def bump_in(*names):
        before = runs()
        (finding,) = check(files(*names, chart=chart(""), version="2.0.0"), files(*names)).findings
        return len(finding.clusters), runs() - before

    (one, alone), (three, shared) = bump_in(), bump_in("eu", "us")

    assert (one, three, shared) == (1, 3, alone)


def test_what_the_budget_does_not_reach_is_listed(monkeypatch):
    monkeypatch.setattr(value_trials, "MOST_VALUES", 1)
    report = bump("a: 1\nb: 2\n", chart("", "a: x{{ .Values.a }}{{ .Values.b }}"), chart("", "a: x{{ .Values.a }}"))

    assert not report.findings
    assert any("were not tried for having an effect: `b`" in each for each in gaps(report))


def test_a_value_that_only_the_cluster_may_keep_alive_is_listed():
    new = chart("", 'a: x{{ if lookup "v1" "Secret" "a" "b" }}{{ .Values.a }}{{ end }}')
    report = bump("a: word\n", chart("", "a: x{{ .Values.a }}"), new)

    assert not report.findings
    assert any("`a` of HelmRelease `web` may no longer have any effect" in each for each in gaps(report))


@pytest.mark.parametrize(
    ("defaults", "notes", "named"),
    [
        ("tracing: {otlp: {enabled: false}}\n", "", "tracing.otlp"),
        ("tracing: {otlp: {enabled: false}, zipkin: {enabled: false}}\n", "", None),
        ("tracing: {jaegerAgents: []}\n", "", "tracing.jaegerAgents"),
        ("export: {traces: {url: ''}}\n", "`tracing.jaeger` is replaced by `export.traces`.", "export.traces"),
        ("export: {traces: {url: ''}}\n", "`sub.tracing.jaeger` is replaced by `export.traces`.", None),
    ],
)
def test_a_successor_of_another_shape_is_named_and_no_fix(defaults, notes, named):
    old = chart("tracing: {}\n", "a: {{ .Values.tracing.jaeger.address }}")
    (finding,) = bump("tracing:\n  jaeger: {address: a}\n", old, chart(defaults, **{"README.md": notes})).findings

    assert str(finding.help).startswith(f"check whether `{named}`" if named else "find what takes its place")
    assert finding.fix is None


def test_a_value_moves_to_the_key_that_the_old_chart_announced():
    notes = {"templates/NOTES.txt": "DEPRECATED option server.config - Use settings.cm"}
    old = chart("server: {config: {}}\n", "url: {{ .Values.server.config.url }}", **notes)
    values = "server:\n  config:\n    url: a\n"
    report = bump(values, old, chart("settings: {cm: {}}\n", "url: {{ .Values.settings.cm.url }}"))

    assert values_after_fix(report, values) == "    settings:\n      cm:\n        url: a\n"


@pytest.mark.parametrize(("values", "count"), [("id: given\n", 1), ("other: 1\n", 3)])
def test_a_chart_is_rendered_again_only_if_it_uses_chance(runs, values, count):
    own = chart("", "a: {{ if .Values.id }}{{ .Values.id }}{{ else }}x{{ randAlphaNum 9 }}{{ end }}")
    check(local(spec(values), own))

    assert runs() == count


def test_a_mapping_is_not_named_while_a_switch_in_it_is_read():
    defaults, kept = "backend: {enabled: false, size: 1, least: 1}\n", "a: x{{ .Values.backend.enabled }}"
    old = chart(defaults, kept, "b: x{{ .Values.backend.size }}{{ .Values.backend.least }}")
    report = bump("backend: {enabled: false, size: 2, least: 2}\n", old, chart(defaults, kept))

    assert messages(report) == ["the values `backend.least` and `backend.size` no longer have any effect"]


def test_a_number_that_is_printed_keeps_no_other_alive():
    kept = "a: x{{ .Values.a }}{{ range until (int .Values.c) }}y{{ end }}"
    report = bump("a: 3\nb: 3\nc: 3\n", chart("", kept, "b: x{{ .Values.b }}"), chart("", kept))

    assert messages(report) == ["the value `b` no longer has any effect"]
