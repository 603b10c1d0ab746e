"""The images that a change brings, against a real registry."""

import json

import pytest

from bot.core.analysis import images
from bot.core.analysis.context import Context
from bot.core.commands.fix import fixed_files
from bot.core.commands.replay.run import replay
from bot.core.remote.access import read_access
from bot.core.rules.images.near_tags import near_tag
from bot.core.source.history import read_history
from bot.report.markdown.summary import title
from tests.charts.releases import gaps, holder, local, published
from tests.cli.running import commit
from tests.hosts import Hosts, chart_files, hosts  # noqa: F401
from tests.internet import internet  # noqa: F401
from tests.remote.test_real_hosts import DockerHub
from tests.repos import check, cluster, deployment, manifest, places, tree

PLAIN = "example.com/main:1"
BOTH = ["linux/amd64", "linux/arm64/v8"]
GONE = "sha256:" + "0" * 64
NON_ROOT, ON_ARM = "securityContext: {runAsNonRoot: true}", "nodeSelector: {kubernetes.io/arch: arm64}"
AFFINITY = """affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [%s]}]}]}}}"""
DEFAULT = read_access({})


class World:
    def __init__(self, started):
        self.registry = registry = started.registry()
        self.access, self.app = started.access(), f"{registry.host}/vendor/app"
        self.digests = {tag: registry.push_image("vendor/app", tag, BOTH) for tag in ("v1.0.0", "v1.1.0", "1.10")}
        registry.push_image("vendor/app", "v0.9.0", [*BOTH, "linux/s390x"])
        registry.push_image("vendor/app", "amd64")
        for tag, user in {"root": "", "zero": "0:5", "named": "app", "grouped": "7:root"}.items():
            registry.push_image("vendor/app", tag, BOTH, user)
        registry.push_image("team/app", "v1.0.0")

    def running(self, version, **options):
        return running(f"{self.app}:{version}", **options)

    def check(self, head, base=None, **options):
        return check(head, base or self.running("v1.0.0"), access=self.access, **options)

    def found(self, head, base=None):
        return places(self.check(head, base).findings)

    def bump(self, files, old="v1.0.0", new="1.1.0", meant="v1.1.0"):
        """The findings of `files(new)`, whose fix must give `files(meant)`."""
        fixed = fixed_files(tree(files(new)), tree(files(old)), Context(access=self.access))
        assert files(new) | {path: data.decode() for path, data in fixed.items()} == files(meant)
        return self.found(files(new), files(old))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("images")) as started:
        yield World(started)


def running(image, **options):
    return cluster() | {"apps/web.yaml": deployment(**options).replace(PLAIN, image)}


def at(level, rule, line=15):
    return [f"{level} {rule} apps/web.yaml:{line}"]


def front(internet, world, name="ghcr.io"):  # noqa: F811
    web = internet.host(name)
    web.methods = []
    web.intercept = lambda it: (web.methods.append((it.command, it.path)), it.relay(world.registry))
    return web


def test_a_good_bump_leaves_nothing_to_say(world):
    report = world.check(world.running("v1.1.0"))
    assert (report.findings, report.unchecked) == ((), ())


def test_an_absent_tag_is_an_error_and_going_back_is_no_fix(world):
    (finding,) = world.check(world.running("v1.1.1"), world.running("v1.1.0")).findings
    assert (places([finding]), finding.fix) == (at("error", "missing-image"), None)
    assert "`v1.1.0`, `v1.0.0` and `v0.9.0`" in str(finding.notes[1])


@pytest.mark.parametrize(
    ("written", "tags", "meant"),
    [
        ("1.3.0-alpin", "1.3.0-alpine 1.3.0-slim", "1.3.0-alpine"),
        ("lastest", "latest stable", "latest"),
        ("1.3.0", "1.3.0-r0 1.3.0-rc1", "1.3.0-r0"),
        ("1.3.0", "1.3.0-slim 1.3.0-alpine", None),
        ("1.3", "1.3.0", "1.3.0"),
        ("1.3.44", "1.3.4 1.2.0", "1.3.4"),
        ("1.2.1", "1.2.0 1.1.1", None),
        ("1.3.5", "1.3.3 1.3.4", None),
    ],
)
def test_the_near_tag(written, tags, meant):
    assert near_tag(written, tags.split(), "1.2.0", may_be_published=False) == meant


def test_through_kustomizes_images(world):
    def files(tag):
        entry = f"resources: [web.yaml, b.yaml]\nimages:\n  - name: app\n    newName: {world.app}\n    newTag: {tag}\n"
        other = deployment("b").replace(PLAIN, "app")
        return running("app") | {"apps/b.yaml": other, "apps/kustomization.yaml": entry}

    assert world.bump(files) == ["error missing-image apps/kustomization.yaml:5"]


def test_through_a_variable(world):
    def files(tag):
        return world.running("${TAG}") | cluster(spec=f"postBuild:\n  substitute:\n    TAG: {tag}")

    assert world.bump(files) == ["error missing-image clusters/prod/apps.yaml:13"]


CHART = {
    "templates/web.yaml": deployment().replace(PLAIN, '"{{ .Values.image.name }}:{{ .Values.image.tag }}"'),
    "values.yaml": "greeting: hi\nimage:\n  name: app\n  tag: v1.0.0\n",
}


def test_through_a_charts_values(world):
    def files(tag):
        return local(f"values:\n  image:\n    name: {world.app}\n    tag: {tag}\n", CHART)

    assert world.bump(files) == at("error", "missing-image", 16)
    assert world.bump(files, new="v1.10", meant='"1.10"') == at("error", "missing-image", 16)


def test_through_values_from(world):
    def files(tag):
        values = holder("ConfigMap", "values", f"image:\n  name: {world.app}\n  tag: {tag}\n")
        return local("valuesFrom: [{kind: ConfigMap, name: values}]", CHART) | {"apps/values.yaml": values}

    assert world.bump(files) == ["error missing-image apps/values.yaml:10"]


def test_through_the_defaults_of_a_chart_in_git(world):
    def files(tag):
        chart = CHART | {"values.yaml": f"greeting: hi\nimage:\n  name: {world.app}\n  tag: {tag}\n"}
        return local("", chart, chart_spec="reconcileStrategy: Revision")

    assert world.bump(files) == ["error missing-image charts/web/values.yaml:4"]


def test_a_charts_own_tag_stands_at_its_version(world):
    for version, tag in (("1.0.0", "v1.0.0"), ("1.1.0", "v7.0.0")):
        values = f"greeting: hi\nimage:\n  name: app\n  tag: {tag}\n"
        url = world.registry.push_chart(chart_files("web", version, CHART | {"values.yaml": values}), "vendor")
    old, new = (published(url, it, f"values: {{image: {{name: '{world.app}'}}}}") for it in ("1.0.0", "1.1.0"))
    assert world.found(new, old) == at("error", "missing-image", 11)


def test_an_operators_field(world):
    def files(tag):
        body = f"spec:\n  package: {world.app}:{tag}\n"
        return cluster() | {"apps/web.yaml": manifest("Function", "f", None, body, "pkg.crossplane.io/v1")}

    assert world.bump(files) == at("error", "missing-image", 6)


@pytest.mark.parametrize(
    ("spec", "level", "line"),
    [("  agent:\n    image: %s\n", "warning", 8), ("  containers:\n    - name: a\n      image: %s\n", "error", 9)],
)
def test_a_custom_resource_of_any_kind(world, spec, level, line):
    def files(tag, api_version="example.com/v1"):
        body = "spec:\n" + spec % f"{world.app}:{tag}"
        return cluster() | {"apps/web.yaml": manifest("Server", "a", body=body, api_version=api_version)}

    assert world.bump(files) == at(level, "missing-image", line)
    assert world.found(files("v7", "kyverno.io/v1"), files("v1.0.0", "kyverno.io/v1")) == []


@pytest.mark.parametrize(("key", "level"), [("host", "error"), ("mode", "warning")])
def test_a_lookup_or_an_unknown_value_counts_only_if_it_may_decide(world, key, level):
    start = '{{- $_ := lookup "v1" "Secret" "a" "b" }}{{ if ne .Values.%s "" }}\n'
    chart = CHART | {"templates/web.yaml": start % key + CHART["templates/web.yaml"] + "{{ end }}\n"}

    def files(tag):
        values = f"values:\n  image:\n    name: {world.app}\n    tag: {tag}\n  {key}: ${{OUTSIDE}}\n"
        return local(values, chart) | cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")

    assert [each for each in world.found(files("v7"), files("v1.0.0")) if "image" in each] == at(
        level, "missing-image", 16
    )


def test_the_digest_decides(world):
    def files(version):
        return world.running(version)

    digest = world.digests["v1.1.0"]
    assert world.found(files(f"v7@{digest}")) == []
    (finding,) = world.check(files(f"v1.1.0@{GONE}")).findings
    assert (places([finding]), finding.fix.safe) == (at("error", "missing-image"), False)
    assert digest in str(finding.fix.title)


def test_what_may_put_off_or_spare_the_pull(world):
    own = f"{world.registry.host}/team/app"
    assert world.found(running(f"{own}:v2.0.0")) == at("warning", "missing-image")
    assert world.found(running(f"{own}@{GONE}")) == at("error", "missing-image")
    assert world.found(world.running("v7") | {"images/app/Dockerfile": ""}) == at("warning", "missing-image")
    assert world.found(world.running("v7"), world.running("v6")) == at("warning", "missing-image")
    assert world.found(world.running("v7", container="imagePullPolicy: Never")) == []


@pytest.mark.parametrize(("recipe", "level"), [("tools/Dockerfile", "error"), ("Dockerfile", "warning")])
def test_an_image_that_is_named_after_this_repository_is_ours_if_that_is_built(world, recipe, level):
    head = world.running("v7") | {recipe: ""}
    report = world.check(head, repository_urls=["https://example.com/us/ap"])
    assert places(report.findings) == at(level, "missing-image")


def test_an_image_that_the_cluster_had_is_not_new(world):
    base = world.running("v7")
    assert world.found(base | {"apps/b.yaml": base["apps/web.yaml"].replace("web", "b")}, base) == []
    assert world.found(base | cluster("second"), base) == at("error", "missing-image")


def test_a_repair_is_not_blocked_by_the_image_that_it_uncovers(world):
    head = world.running("v7")
    assert "error" not in str(world.found(head, head | {"apps/web.yaml": head["apps/web.yaml"] + "a: ["}))


@pytest.mark.parametrize(
    ("old", "new", "pod", "expected"),
    [
        ("v1.0.0", "amd64", "", at("warning", "missing-platform")),
        ("v1.0.0", "amd64", ON_ARM, at("error", "missing-platform")),
        ("v1.0.0", "amd64", ON_ARM.replace("arm64", "amd64"), []),
        ("amd64", "v1.0.0", "", []),
        ("v0.9.0", "v1.0.0", "", []),
        ("v0.9.0", "v1.0.0", ON_ARM.replace("arm64", "s390x"), at("error", "missing-platform")),
        ("v0.9.0", "v1.0.0", AFFINITY % "amd64, s390x", []),
        ("v1.0.0", "amd64", AFFINITY % "arm64, s390x", at("error", "missing-platform")),
        ("v1.0.0", "root", NON_ROOT, at("error", "runs-as-root")),
        ("v1.0.0", "zero", NON_ROOT, at("error", "runs-as-root")),
        ("v1.0.0", "named", NON_ROOT, at("error", "runs-as-root")),
        ("v1.0.0", "grouped", NON_ROOT, []),
        ("v1.0.0", "root", "securityContext: {runAsNonRoot: true, runAsUser: 5}", []),
        ("v1.0.0", "root", "", []),
        ("named", "root", NON_ROOT, []),
    ],
)
def test_platforms_and_users(world, old, new, pod, expected):
    assert world.found(world.running(new, pod=pod), world.running(old, pod=pod)) == expected


def test_an_old_image_under_a_new_demand(world):
    assert world.found(world.running("root", pod=NON_ROOT), world.running("root")) == at("error", "runs-as-root", 16)
    assert world.found(world.running("amd64", pod=ON_ARM), world.running("amd64")) == at(
        "error", "missing-platform", 16
    )


def test_a_repository_that_cannot_be_read_is_not_checked(world):
    report = world.check(running(f"{world.registry.host}/vendor/hidden:1"))
    assert report.findings == ()
    assert ["is private or does not exist" in each for each in gaps(report)] == [True]
    assert not report.unchecked[0].is_preexisting
    assert title(report).endswith("1 of 1 changed object checked, but not 1 image")


def test_strict_fails_only_what_was_not_checked(world):
    strict = {".preflux.yaml": "strict: true\n"}
    base, good = (world.running(tag) | strict for tag in ("v1.0.0", "v1.1.0"))
    hidden = running(f"{world.registry.host}/vendor/hidden:1") | strict
    assert world.found(good, base) == []
    for report in (world.check(hidden, base), check(good, base)):
        assert [each.rule for each in report.errors] == ["unchecked-change"]


def test_a_private_registry_needs_its_login_and_a_public_review_has_none(hosts):  # noqa: F811
    (registry := hosts.registry(private=True)).push_image("vendor/app", "1")
    head, base = (running(f"{registry.host}/vendor/app:{tag}") for tag in "21")
    assert places(check(head, base, access=hosts.access(logins=True)).findings) == at("error", "missing-image")
    built = check(head | {"Dockerfile": ""}, base, access=hosts.access(logins=True))
    assert places(built.findings) == at("warning", "missing-image")
    for access in (hosts.access(), hosts.access(logins=True).for_the_public()):
        report = check(head, base, access=access)
        assert (report.findings, len(report.unchecked)) == ((), 1)


@pytest.mark.parametrize(("status", "body"), [(429, ""), (503, ""), (404, ""), (200, "<html>")])
def test_a_registry_that_does_not_answer_proves_nothing(internet, status, body):  # noqa: F811
    internet.host("ghcr.io").intercept = lambda it: it.answer(status, body)
    report = check(running("ghcr.io/vendor/app:2"), running("ghcr.io/vendor/app:1"), access=DEFAULT)
    assert (report.findings, len(report.unchecked)) == ((), 1)


def test_only_a_host_that_the_base_names_is_asked(internet, world):  # noqa: F811
    front(internet, world, "images.example")
    head, base = (running(f"images.example/vendor/app:{tag}") for tag in ("v7", "v1.0.0"))
    for before, access in (
        (running("ghcr.io/a/b # image: images.example/a"), DEFAULT),
        (base, DEFAULT.for_the_public()),
    ):
        assert "not among the allowed hosts" in gaps(check(head, before, access=access))[0]
    assert internet.looked_up == set()
    assert places(check(head, base, access=DEFAULT).findings) == at("error", "missing-image")


def test_each_question_is_asked_once_and_a_manifest_is_kept(internet, world, tmp_path):  # noqa: F811
    web = front(internet, world)
    head, base = (running(f"ghcr.io/vendor/app:{tag}", pod=NON_ROOT) | cluster("b") for tag in ("1.1.0", "v1.0.0"))
    reports = []
    for _ in "ab":
        web.methods.clear()
        reports.append(check(head, base, access=DEFAULT, cache=tmp_path))
        assert len(web.methods) == len(set(web.methods))
    assert reports[0] == reports[1]
    assert reports[0].findings[0].fix.safe
    assert not [path for _, path in web.methods if "sha256" in path]


def test_a_tag_that_is_published_later_is_seen_with_a_warm_cache(world, tmp_path):
    assert world.check(world.running("later"), cache=tmp_path).errors
    world.registry.push_image("vendor/app", "later", BOTH)
    assert world.check(world.running("later"), cache=tmp_path).findings == ()


def test_docker_hub_is_pulled_from_only_to_compare(internet, world):  # noqa: F811
    for tag in "12":
        world.registry.push_image("library/app", tag, BOTH)
    hub = DockerHub(internet, world.registry, free_pulls=1)
    assert (gaps(check(running("app:1"), cluster() | {"apps/README.md": ""}, access=DEFAULT)), hub.pulls) == ([], [])
    assert (gaps(check(running("app:2"), running("app:1"), access=DEFAULT)), hub.pulls) == ([], ["stranger"])
    (gap,) = gaps(check(running("app:1"), running("app:2"), access=DEFAULT))
    assert "for platforms" in gap
    assert "HTTP 429" in gap


def test_a_mirror_answers_for_its_registry_while_it_reaches_that(hosts):  # noqa: F811
    upstream = hosts.registry()
    for tag in "12":
        upstream.push_image("vendor/app", tag)
    mirror = hosts.registry(upstream=upstream)
    access = read_access({"PREFLUX_MIRRORS": f"ghcr.io={mirror.url}", "PREFLUX_ALLOWED_HOSTS": mirror.host})

    def bump(tag):
        report = check(running(f"ghcr.io/vendor/app:{tag}"), running("ghcr.io/vendor/app:1"), access=access)
        return places(report.findings), ["cut off" in each for each in gaps(report)]

    assert (bump("2"), bump("7")) == (([], []), (at("error", "missing-image"), []))
    upstream.stop()
    assert bump("7") == ([], [True])


@pytest.mark.parametrize("way", ["variable", "values"])
def test_a_name_from_a_secret_is_neither_sent_nor_shown(internet, world, way):  # noqa: F811
    def files(tag):
        if way == "values":
            secret = holder("Secret", "s", f"image: {{name: ghcr.io/vendor/app, tag: {tag}}}\n")
            return local("valuesFrom: [{kind: Secret, name: s}]", CHART) | {"apps/s.yaml": secret}
        secret = manifest("Secret", "s", "flux-system", f"stringData: {{TAG: {tag}}}\n")
        spec = "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"
        return running("ghcr.io/vendor/app:${TAG}") | cluster(spec=spec) | {"clusters/prod/s.yaml": secret}

    web = front(internet, world)
    report = check(files("hush2"), files("hush1"), access=DEFAULT)
    assert "comes from a Secret" in gaps(report)[0]
    assert web.methods == []
    report = check(running("ghcr.io/vendor/app:amd64"), files("hush1"), access=DEFAULT), report
    assert "hush" not in json.dumps(web.methods) + repr(report)


def test_past_the_limit_the_rest_is_listed(world, monkeypatch):
    monkeypatch.setattr(images, "MOST_IMAGES", 1)
    report = world.check(world.running("v1.1.0") | {"apps/x.yaml": deployment("x").replace(PLAIN, f"{world.app}:v7")})
    assert gaps(report) == ["the change brings more than 1 images, and 1 were not looked up"]


def test_a_replay_holds_the_fault_open_until_it_is_repaired(world, tmp_path):
    other = {"apps/a.yaml": manifest("ConfigMap", "a")}
    steps = [world.running("v1.0.0"), world.running("1.1.0"), other, world.running("v1.1.0")]
    for files in steps:
        commit(tmp_path, files)
    history = read_history(tmp_path)
    (fault,) = replay(history, Context(access=world.access)).faults
    assert fault.repaired == history.commits[-1]
    assert replay(history, Context()).warnings == []
