"""An application's repository that names its fleet is judged in that fleet's clusters."""

import pytest

from bot.core.analysis.context import Context
from bot.core.analysis.report import Coverage
from bot.core.commands.doctor.local import check_repository
from bot.core.commands.fix import repair
from bot.core.commands.replay.run import replay
from bot.core.remote.access import read_access
from bot.core.source.history import read_history
from bot.report.json_format import as_json
from bot.report.markdown.summary import as_markdown
from bot.report.replay import replay_as_text
from bot.report.text.doctor import doctor_text
from tests.charts.releases import config, gaps, holder, release
from tests.cli.running import commit
from tests.hosts import chart_files, hosts  # noqa: F401
from tests.internet import internet  # noqa: F401
from tests.repos import check, cluster, deployment, flux_kustomization, manifest, places, rendered, tree

APP = "https://github.com/team/shop"
SOURCES = "source.toolkit.fluxcd.io/v1"
CRD = """\
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: {spec: {type: object, properties: {size: {type: integer}}}}
"""
VARIABLES = """
targetNamespace: default
postBuild: {substituteFrom: [{kind: Secret, name: vars}], substitute: {SIZE: '2', REGION: north}}
"""
TOKEN = "hunter2-Zq81xLw7"


def source(kind="GitRepository", url="ssh://git@github.com/team/shop.git", ref="{branch: main}", path="./deploy"):
    spec = f"spec: {{interval: 1m, url: '{url}', ref: {ref}}}\n"
    return {
        "apps/shop-source.yaml": manifest(kind, "shop", "flux-system", spec, SOURCES),
        "apps/shop.yaml": flux_kustomization("shop", path, VARIABLES, f"{{kind: {kind}, name: shop}}"),
    }


FLEET = (
    cluster()
    | source()
    | {
        "apps/crd.yaml": manifest(
            "CustomResourceDefinition", "queues.example.com", None, CRD, "apiextensions.k8s.io/v1"
        ),
        "apps/vars.yaml": manifest("Secret", "vars", "flux-system", f"stringData: {{TOKEN: {TOKEN}}}\n"),
        "apps/agent.yaml": deployment("agent", container="envFrom: [{configMapRef: {name: shared}}]"),
        "apps/old-fault.yaml": manifest("ServiceAccount", "theirs", None),
        "apps/unknown.yaml": manifest("Thing", "theirs", api_version="other.example.com/v1"),
    }
)


def queue(spec="size: ${SIZE}"):
    return {"deploy/queue.yaml": manifest("Queue", "orders", None, f"spec:\n  {spec}\n", "example.com/v1")}


SHARED = {"deploy/shared.yaml": manifest("ConfigMap", "shared", None, "data:\n  region: ${REGION}\n")}


class Pair:
    def __init__(self, hosts, files=FLEET, more="  clusters: [clusters/prod]\n", private=False):  # noqa: F811
        self.web = hosts.web(private=private)
        self.url = self.web.add_commit("team/fleet", files).url
        self.files = {".preflux.yaml": f"# Ours\nfleet:\n  url: {self.url}\n{more}"} | queue() | SHARED
        self.options = {"access": hosts.access(logins=private), "repository_urls": [APP]}

    def check(self, change=None, **options):
        """With a change, against the files as they are."""
        return check(self.files | (change or {}), change and self.files, **self.options | options)


@pytest.fixture
def pair(hosts):  # noqa: F811
    return Pair(hosts)


def test_it_gets_the_fleets_namespace_and_variables_and_none_of_its_faults(pair):
    for report in (pair.check(), pair.check(queue("size: 3"))):
        assert (report.findings, report.existing, gaps(report), report.stats.clusters) == ((), (), [], 1)
    objects = rendered(pair.files, **pair.options)
    assert (sorted(objects), objects["Queue/orders"]["spec"]) == (["ConfigMap/shared", "Queue/orders"], {"size": 2})


def test_the_fleets_crd_finds_a_typo_with_its_fix(pair):
    (finding,) = pair.check(queue("sise: 3")).findings

    assert places([finding]) == ["error unknown-field deploy/queue.yaml:6"]
    assert (finding.clusters, finding.fix.hunks[0].new) == (("fleet//clusters/prod",), ("  size: 3",))


def test_a_fault_that_the_fleets_variable_causes_stands_in_this_repository(pair):
    (finding,) = pair.check(queue("size: ${REGION}")).findings
    assert (finding.severity, finding.path, finding.fix) == ("error", "deploy/queue.yaml", None)


def test_moving_the_path_that_the_fleet_builds_is_an_error(pair):
    moved = {path.replace("deploy", "k8s"): text for path, text in pair.files.items()}

    for base in (pair.files, None):
        errors = [each for each in check(moved, base, **pair.options).errors if each.rule == "missing-path"]
        assert (places(errors), errors[0].fix) == (["error missing-path .preflux.yaml:2"], None)
        assert "team/fleet//apps/shop.yaml:8" in str(errors[0].notes[0])


def test_taking_away_what_the_fleet_refers_to_is_an_error(pair):
    renamed = {path: text.replace("name: shared", "name: common") for path, text in SHARED.items()}

    assert places(pair.check(renamed).errors) == ["error missing-reference deploy/shared.yaml:4"]
    assert places(pair.check(dict.fromkeys(SHARED)).errors) == ["error missing-reference .preflux.yaml:2"]


def test_a_release_here_is_rendered_from_the_fleets_helm_repository(hosts):  # noqa: F811
    url = hosts.web().add_chart(chart_files("web", "1.0.0", config("a: b")))
    charts = manifest("HelmRepository", "charts", "flux-system", f"spec: {{interval: 1h, url: '{url}'}}\n", SOURCES)
    pair = Pair(hosts, FLEET | {"apps/charts.yaml": charts})

    def at(version):
        return {
            "deploy/web.yaml": release(
                "", "web", "{kind: HelmRepository, name: charts, namespace: flux-system}", version
            )
        }

    assert pair.check(at("1.0.0")).coverage.is_whole
    assert places(pair.check(at("1.0.1")).findings) == ["error missing-chart deploy/web.yaml:11"]


def test_a_release_of_the_fleet_may_take_its_chart_from_here(hosts):  # noqa: F811
    theirs = release(
        "",
        "chart",
        "{kind: GitRepository, name: shop, namespace: flux-system}",
        chart_spec="reconcileStrategy: Revision",
    )
    pair = Pair(hosts, FLEET | {"apps/web.yaml": theirs})
    pair.files |= {f"chart/{name}": text for name, text in chart_files("web", "1.0.0", config("a: b")).items()}

    (error,) = pair.check({"chart/templates/config.yaml": "{{ nothing }}\n"}).errors
    assert error.path == "chart/templates/config.yaml"


def test_the_fleets_settings_count_and_this_repositorys_win(hosts):  # noqa: F811
    schema = (
        '{"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}}'
    )
    stated = "variables: {ZONE: a, RACK: a}\nversions: {kubernetes: '1.33'}\nschemas: [schemas]\n"
    pair = Pair(hosts, FLEET | {".preflux.yaml": stated, "schemas/example.com/topic_v1.json": schema})
    pair.files[".preflux.yaml"] += "clusters: {clusters/prod: {variables: {RACK: b}}}\n"
    pair.files["deploy/place.yaml"] = manifest("ConfigMap", "place", body="data:\n  at: ${ZONE}-${RACK}\n")
    old = manifest("FlowSchema", "a", None, api_version="flowcontrol.apiserver.k8s.io/v1beta3")
    topic = manifest("Topic", "a", body="spec: {size: 1}\n", api_version="example.com/v1")

    assert rendered(pair.files, **pair.options)["ConfigMap/place"]["data"] == {"at": "a-b"}
    assert [each.path for each in pair.check({"deploy/old.yaml": old}).errors] == ["deploy/old.yaml"]
    assert pair.check({"deploy/topic.yaml": topic}).coverage.is_whole


@pytest.mark.parametrize(
    ("theirs", "more", "level"),
    [
        (source("OCIRepository", "oci://ghcr.io/team/shop", "{tag: latest}"), "", "warning"),
        (source("OCIRepository", "oci://ghcr.io/team/shop/deploy", "{tag: latest}", "./"), "", None),
        (
            source("OCIRepository", "oci://r.example.com/x", "{tag: latest}"),
            "  sources: {'oci://r.example.com/x': .}\n",
            "error",
        ),
        (source(ref="{tag: v1.0.0}"), "", "warning"),
    ],
)
def test_other_sources_that_hold_this_tree(hosts, theirs, more, level):  # noqa: F811
    pair = Pair(hosts, FLEET | theirs, more)

    assert places(pair.check(queue("sise: 3")).findings) == ["error unknown-field deploy/queue.yaml:6"]
    if level:
        found = pair.check(dict.fromkeys([*queue(), *SHARED])).findings
        assert [each.severity for each in found if each.rule == "missing-path"] == [level]


def test_with_no_cluster_named_those_count_that_deploy_this_repository(hosts):  # noqa: F811
    others = cluster("staging") | cluster("tools", "./tools") | {"tools/a.yaml": manifest("ConfigMap", "a")}
    report = Pair(hosts, FLEET | others, "").check(queue("sise: 3"))

    assert (report.findings[0].clusters, gaps(report)) == (("fleet//clusters/prod", "fleet//clusters/staging"), [])


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("down", "judged without its fleet"),
        ("offline", "preflux is offline"),
        ("ref", "has no ref `gone`"),
        ("cluster", "has no cluster `clusters/prd`; it declares `clusters/prod`"),
        ("source", "none of its sources is this repository"),
    ],
)
def test_a_fleet_that_cannot_be_used_is_listed_and_the_rest_is_checked_without_it(hosts, trouble, words):  # noqa: F811
    more = {"ref": "  ref: gone\n", "cluster": "  clusters: [clusters/prd]\n"}.get(trouble, "")
    pair = Pair(hosts, FLEET | (source(url=f"{APP}ping") if trouble == "source" else {}), more + "strict: true\n")
    pair.files |= {"deploy/kustomization.yaml": "resources: [shared.yaml]\n"}
    if trouble == "down":
        pair.web.stop()
    elif trouble == "offline":
        del pair.options["access"]

    report = pair.check({"deploy/shared.yaml": SHARED["deploy/shared.yaml"].replace("\ndata", "\ndate")})

    assert [each.path for each in report.unchecked if words in str(each.reason)] == [".preflux.yaml"]
    assert [each.rule for each in report.findings] == ["unchecked-change", "unknown-field"]
    assert not report.coverage.is_whole
    assert pair.check({"README.md": "Words\n"}).findings == ()


def test_a_change_cannot_name_a_fleet_for_itself(pair):
    report = check(pair.files, pair.files | {".preflux.yaml": None}, **pair.options)

    assert pair.web.requests == []
    assert [str(each) for each in report.settings_changes] == ["`fleet` is set, which counts only once this is merged"]


@pytest.mark.parametrize("settings", [None, "fleet: {url: 'https://example.com/a/b'}\n"])
def test_a_change_cannot_take_the_fleet_away_or_name_another(pair, settings):
    report = pair.check({".preflux.yaml": settings} | queue("sise: 3"))
    assert (places(report.findings), gaps(report)) == (["error unknown-field deploy/queue.yaml:6"], [])


@pytest.mark.parametrize(
    "fault",
    [
        {"apps/broken.yaml": "a: [\n"},
        {"apps/more.yaml": flux_kustomization("more", "./more"), "more/kustomization.yaml": "resources: [gone.yaml]\n"},
    ],
)
def test_a_broken_file_of_the_fleet_is_not_blamed_on_a_change_here(hosts, fault):  # noqa: F811
    report = Pair(hosts, FLEET | fault).check(queue("size: 3"))
    assert (report.findings, report.existing) == ((), ())


def test_the_fleets_host_and_those_that_it_names_are_allowed_and_no_other(internet):  # noqa: F811
    url = internet.host("charts.example").add_chart(chart_files("web", "1.0.0", config("a: b")))
    internet.host("other.example")

    def with_release(name, address):
        repository = manifest(
            "HelmRepository", name, body=f"spec: {{interval: 1h, url: '{address}'}}\n", api_version=SOURCES
        )
        return repository, release("", "web", f"{{kind: HelmRepository, name: {name}}}", "1.0.0", name)

    theirs, ours = with_release("known", url)
    fleet = internet.host("git.example").add_commit("team/fleet", FLEET | {"apps/charts.yaml": theirs}).url
    base = {".preflux.yaml": f"catalog: false\nfleet: {{url: '{fleet}'}}\n"} | SHARED
    head = base | {"deploy/a.yaml": "---\n".join([ours, *with_release("stranger", "https://other.example")])}

    report = check(head, base, access=read_access({}), repository_urls=[APP])

    assert (internet.looked_up, report.coverage) == ({"git.example", "charts.example"}, Coverage(3, 2))


def test_fix_edits_only_this_repository(pair):
    before = tree(pair.files | queue("sise: 3"))
    repaired = repair(before, Context(**pair.options), unsafe=True)
    assert (repaired.tree.changed_since(before), list(repaired.report.findings)) == (["deploy/queue.yaml"], [])


def test_a_private_fleet_needs_a_login_and_shows_no_secret(hosts, tmp_path):  # noqa: F811
    pair = Pair(hosts, private=True)
    leak = queue("size: ${TOKEN}")

    report = pair.check(leak, cache=tmp_path)
    assert report.errors
    assert TOKEN not in as_json(report) + as_markdown(report)
    for access in (hosts.access(), pair.options["access"].for_the_public()):
        report = pair.check(leak, access=access, cache=tmp_path)
        assert (report.stats.clusters, "judged without its fleet" in " ".join(gaps(report))) == (0, True)


def test_the_cache_follows_the_fleet(hosts, tmp_path):  # noqa: F811
    pair = Pair(hosts)
    assert pair.check(cache=tmp_path) == pair.check(cache=tmp_path) == pair.check()

    pair.web.add_commit("team/fleet", FLEET | {"apps/shop.yaml": FLEET["apps/shop.yaml"].replace("'2'", "two")})

    assert [each.path for each in pair.check(cache=tmp_path).errors] == ["deploy/queue.yaml"]
    assert pair.check(cache=tmp_path) == pair.check()


def test_doctor_shows_the_cluster_and_what_reads_this_repository(pair):
    text = doctor_text(check_repository(tree(pair.files), Context(**pair.options)))
    assert "`fleet//clusters/prod` is a cluster of the fleet" in text
    assert "`GitRepository/flux-system/shop` is this repository" in text

    text = doctor_text(check_repository(tree(pair.files), Context(access=pair.options["access"])))
    assert "`fleet.sources`" in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fleet: https://example.com/a/b\n", "must be a mapping with the url"),
        ("fleet: {clusters: [a]}\n", "must be a mapping with the url"),
        ("fleet: {url: team/fleet}\n", "must be the address of a Git repository"),
        ("fleet: {url: 'git@example.com:a/b', cluster: a}\n", "did you mean `clusters`?"),
        ("fleet: {url: 'git@example.com:a/b', sources: {'oci://a/b': gone}}\n", "no directory `gone`"),
    ],
)
def test_a_mistake_in_the_setting_is_an_error(text, words):
    (finding,) = check(cluster() | {"apps/a.yaml": holder("ConfigMap", "a", "b"), ".preflux.yaml": text}).findings
    assert (finding.rule, words in str(finding.message)) == ("invalid-settings", True)


def test_an_entry_that_the_fleet_deploys_is_judged_in_its_clusters_and_another_alone(pair):
    other = {"other/kustomization.yaml": "resources: [a.yaml]\n", "other/a.yaml": manifest("ConfigMap", "A")}
    for entry, judged_in in (("deploy", "fleet//clusters/prod"), ("other", "other")):
        report = pair.check(queue("sise: 3") | other, entries=[entry])
        assert [(each.path.partition("/")[0], each.clusters) for each in report.findings] == [(entry, (judged_in,))]


def test_a_replay_uses_the_fleet_and_shows_none_of_its_faults(pair, tmp_path):
    commit(tmp_path / "app", pair.files)
    commit(tmp_path / "app", SHARED | {"README.md": ""})
    broke = commit(tmp_path / "app", queue("sise: 3"))
    for last in (None, 2):
        result = replay(read_history(tmp_path / "app", last), Context(**pair.options))
        assert [(each.error.rule, each.introduced.sha) for each in result.faults] == [("unknown-field", broke)]
        assert "in the fleet as that is today" in replay_as_text(result)
