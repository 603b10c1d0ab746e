"""With `strict`, a change passes only if all that it touches was checked."""

import json

import pytest

from bot.core.flux.helm.rendering import value_trials
from tests.charts.releases import config, holder, local, published
from tests.cli.running import commit, git, preflux
from tests.hosts import chart_files, hosts  # noqa: F401
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places

STRICT = {".preflux.yaml": "strict: true\n"}
URL = "https://charts.example.com"
SETTING = manifest("ConfigMap", "setting", body="data: {a: b}\n")
QUEUE = manifest("Queue", "orders", body="spec:\n  size: 1\n", api_version="example.com/v1")
VALUES_FROM = "valuesFrom: [{kind: Secret, name: values}]"
SOURCE = manifest(
    "GitRepository",
    "vendor",
    "flux-system",
    "spec:\n  interval: 1m\n  url: https://git.example.com/vendor/app\n  ref: {tag: v1.0.0}\n",
    "source.toolkit.fluxcd.io/v1",
)
FROM_VENDOR = flux_kustomization(
    "vendor",
    "./deploy",
    "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}",
    "{kind: GitRepository, name: vendor}",
)
VENDOR = cluster() | {
    "apps/source.yaml": SOURCE,
    "apps/vendor.yaml": FROM_VENDOR,
    "apps/vars.yaml": manifest("ConfigMap", "vars", "flux-system", "data: {SIZE: small}\n"),
}
GENERATOR = """\
spec:
  sources: [{alias: in, kind: GitRepository, name: vendor}]
  artifacts: [{name: made, copy: [{from: "@in/**", to: "@artifact/"}]}]
"""
GENERATED = cluster() | {
    "apps/source.yaml": SOURCE,
    "apps/made.yaml": manifest(
        "ArtifactGenerator", "a", "flux-system", GENERATOR, "source.extensions.fluxcd.io/v1beta1"
    ),
    "apps/vendor.yaml": flux_kustomization("vendor", "./", source="{kind: ExternalArtifact, name: made}"),
}
REMOTE_BASE = cluster(spec="images: [{name: db, newTag: one}]") | {
    "apps/kustomization.yaml": "resources:\n  - https://git.example.com/vendor/app//deploy?ref=v1.0.0\n"
    "images:\n  - {name: app, newTag: old}\n"
}
FROM_CHART = local(
    "values: {size: 1}",
    {"templates/queue.yaml": QUEUE.replace("1\n", "{{ .Values.size }}\n").replace("/v{{ .Values.size }}", "/v1")},
)
UNUSED_CHART = cluster() | {"apps/a.yaml": SETTING, "chart/Chart.yaml": "name: a\n", "chart/values.yaml": "size: 1\n"}


def edited(files, path, old, new):
    assert old in files[path]
    return files | {path: files[path].replace(old, new)}


def strictly(head, base, **options):
    return [each for each in check(head | STRICT, base | STRICT, **options).findings if each.rule == "unchecked-change"]


@pytest.mark.parametrize(
    ("base", "edit", "place", "words"),
    [
        (published(URL, "1.0.0"), ("apps/web.yaml", "1.0.0", "1.1.0"), "apps/web.yaml:11", "was not rendered"),
        (published(URL, "1.0.0", "values: {a: 1}"), ("apps/web.yaml", "a: 1", "a: 2"), "apps/web.yaml:13", "offline"),
        (published(URL, "1.0.0"), ("apps/source.yaml", "charts.ex", "new.ex"), "apps/source.yaml:8", "`web`"),
        (
            published(URL, "1.0.0", VALUES_FROM) | {"apps/values.yaml": holder("Secret", "values", "size: 1\n")},
            ("apps/values.yaml", "size: 1", "size: 2"),
            "apps/values.yaml:7",
            "was not rendered",
        ),
        (
            local(VALUES_FROM, config("a: b")) | {"apps/values.yaml": holder("Secret", "values", "ENC[one]")},
            ("apps/values.yaml", "one", "two"),
            "apps/values.yaml:7",
            "were not checked",
        ),
        (VENDOR, ("apps/source.yaml", "v1.0.0", "v2.0.0"), "apps/source.yaml:9", "preflux is offline"),
        (VENDOR, ("apps/vars.yaml", "small", "large"), "apps/vendor.yaml:6", "was not built"),
        (GENERATED, ("apps/source.yaml", "v1.0.0", "v2.0.0"), "apps/vendor.yaml:6", "was not built"),
        (REMOTE_BASE, ("apps/kustomization.yaml", "v1.0.0", "v2.0.0"), "apps/kustomization.yaml:1", "not fetched"),
        (REMOTE_BASE, ("apps/kustomization.yaml", "old", "new"), "apps/kustomization.yaml:1", "could not see"),
        (REMOTE_BASE, ("clusters/prod/apps.yaml", "one", "two"), "clusters/prod/apps.yaml:11", "not read all"),
        (cluster() | {"apps/q.yaml": QUEUE}, ("apps/q.yaml", "size: 1", "size: 2"), "apps/q.yaml:7", "no schema"),
        (FROM_CHART, ("apps/web.yaml", "size: 1", "size: 2"), "apps/web.yaml:13", "its `Queue`"),
        (VENDOR | {"old/a.yaml": SETTING}, ("old/a.yaml", "a: b", "a: c"), "old/a.yaml:1", "no cluster that uses"),
        (UNUSED_CHART, ("chart/values.yaml", "1", "2"), "chart/values.yaml:1", "no cluster that uses"),
    ],
)
def test_what_changed_and_was_not_checked_fails_with_its_place_and_reason(base, edit, place, words):
    report = check(edited(base, *edit) | STRICT, base | STRICT)

    (error,) = report.errors
    assert (error.rule, f"{error.path}:{error.line}") == ("unchecked-change", place)
    assert words in " ".join(map(str, (error.message, *error.notes)))
    assert "preflux-emergency" in str(error.help)
    assert not report.coverage.is_whole


@pytest.mark.parametrize(
    "change",
    [
        {"README.md": "Words\n", "scripts/run.sh": "true\n"},
        {"apps/setting.yaml": SETTING},
        {"apps/q.yaml": f"# Orders\n{QUEUE}"},
        {"apps/q.yaml": None},
        {"apps/token.yaml": holder("Secret", "token", "ENC[two]", "token")},
    ],
)
def test_what_is_unseen_and_left_alone_does_not_fail(change):
    base = VENDOR | published(URL, "1.0.0") | {"apps/vendor-source.yaml": SOURCE, "apps/q.yaml": QUEUE}
    base |= {"apps/token.yaml": holder("Secret", "token", "ENC[one]", "token")}
    assert strictly(base | change, base) == []


def test_a_comment_beside_an_unseen_base_changes_nothing():
    assert strictly(edited(REMOTE_BASE, "apps/kustomization.yaml", "images:", "# Ours\nimages:"), REMOTE_BASE) == []


def test_a_bump_passes_while_its_host_answers(hosts):  # noqa: F811
    web = hosts.web()
    for version in ("1.0.0", "1.1.0"):
        url = web.add_chart(chart_files("web", version, config("a: b")))
    head, base, access = published(url, "1.1.0"), published(url, "1.0.0"), hosts.access()

    assert strictly(head, base, access=access) == []
    web.stop()
    assert len(strictly(head, base, access=access)) == 1


@pytest.mark.parametrize(
    ("before", "after", "levels"),
    [
        ("", "", []),
        ("", "strict: true", ["error"]),
        ("strict: true", "strict: false", ["error"]),
        ("strict: true", "rules: {unchecked-change: 'off'}", ["error"]),
        ("", "rules: {unchecked-change: warning}", ["warning"]),
    ],
)
def test_a_change_can_turn_it_on_and_not_off(before, after, levels):
    head = published(URL, "1.1.0") | {".preflux.yaml": after}
    assert [
        each.severity for each in check(head, published(URL, "1.0.0") | {".preflux.yaml": before}).findings
    ] == levels


def test_a_comment_excuses_only_the_change_that_writes_it():
    first, second = (published(URL, f"{each}  # preflux: ignore[unchecked-change] read") for each in ("1.1.0", "1.2.0"))

    assert found(first | STRICT, published(URL, "1.0.0") | STRICT) == []
    assert len(strictly(second, first)) == 1


def test_a_new_error_is_not_repeated_for_what_it_hides():
    base = cluster() | STRICT | {"apps/a.yaml": SETTING, "apps/kustomization.yaml": "resources: [a.yaml]\n"}
    head = edited(base, "apps/a.yaml", "a: b", "a: c") | {
        "apps/kustomization.yaml": "resources: [a.yaml]\ncomponents: [gone]\n"
    }
    assert found(head, base) == ["error missing-file apps/kustomization.yaml:2"]


def test_the_flag_and_a_moved_submodule(tmp_path):
    git(tmp_path, "init", "--initial-branch=main")
    commit(tmp_path, VENDOR | {"apps/source.yaml": SOURCE + "  recurseSubmodules: true\n"})
    (tmp_path / "vendor").mkdir()
    for digit in "12":
        git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{digit * 40},vendor")
        git(tmp_path, "commit", "-m", "Move")

    run = preflux("check", tmp_path, "--base", "HEAD~", "--strict", "--format", "json")

    report = json.loads(run.stdout)
    assert (run.returncode, [each["path"] for each in report["findings"]]) == (1, ["vendor"])
    assert report["coverage"] == {"changed": 1, "checked": 0}
    assert preflux("check", tmp_path, "--base", "HEAD", "--strict").returncode == 0
    assert preflux("check", tmp_path, "--strict").returncode == 2


def test_a_touched_release_is_listed_once():
    assert len(check(published(URL, "1.1.0"), published(URL, "1.0.0")).unchecked) == 1


def test_values_that_the_budget_does_not_reach_fail(monkeypatch):
    monkeypatch.setattr(value_trials, "MOST_VALUES", 1)
    base = local("values: {a: 1, b: 2}", config("a: x{{ .Values.a }}{{ .Values.b }}"))
    head = local("values: {a: 1, b: 2}", config("a: x{{ .Values.a }}"), version="2.0.0")

    assert ["were not tried" in str(each.message) for each in strictly(head, base)] == [True]
    assert not check(head, base).coverage.is_whole


def test_an_image_whose_registry_was_not_asked_fails():
    base = cluster() | {"apps/web.yaml": deployment()}

    base["apps/x.yaml"] = deployment("x")
    head = edited(edited(base, "apps/web.yaml", "main:1", "main:2"), "apps/x.yaml", "main:1", "main:3")
    excused = edited(head, "apps/web.yaml", "main:2", "main:2  # preflux: ignore[unchecked-change] pulled by hand")

    assert places(strictly(head, base)) == [f"error unchecked-change apps/{it}.yaml:15" for it in ("web", "x")]
    assert places(strictly(excused, base)) == ["error unchecked-change apps/x.yaml:15"]
    assert strictly(base | {"apps/web.yaml": deployment(container="args: [a]")}, base) == []
