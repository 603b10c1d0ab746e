"""What GitHub shows needs no command line, and the ways past a finding work as it says."""

import ast
import re
from pathlib import Path

import pytest

import bot
from bot.core.analysis.analyse import analyse
from bot.core.analysis.report import Coverage, Deletion
from bot.core.settings.organisation import organisation_in
from bot.github.plan.check import CheckPolicy, plan_verdict
from bot.github.plan.review import plan_review
from bot.github.state.check_runs import CheckRun
from bot.github.state.conversation import Conversation
from bot.github.state.diff import Diff, Lines
from bot.report.markdown.basis import Basis, basis_section
from bot.report.markdown.finding import in_full
from bot.report.markdown.summary import summary, title
from bot.report.workflow import as_commands
from tests.github.reports import finding, fix, report
from tests.report.commands import commands_named
from tests.repos import check, cluster, deployment, manifest, places, tree
from tests.settings.houses import organisation_files, policy, web

PACKAGE = Path(bot.__file__).parent
BASE = cluster() | {"apps/kept.yaml": manifest("ConfigMap", "kept")}
FAULTY = BASE | {"apps/job.yaml": manifest("ServiceAccount", "job", None)}
TWO = cluster("a") | cluster("b") | {"apps/kept.yaml": manifest("ConfigMap", "kept")}


def texts_in(path):
    """Every string of a message, an error or a format. Docstrings are for maintainers."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    if "core" in path.parts or "clones" in path.parts:  # the rest may be another program's arguments
        calls = [it for it in nodes if isinstance(it, ast.Call) and re.search("^msg$|Error$", ast.unparse(it.func))]
        nodes = [each for call in calls for each in ast.walk(call)]
    docstrings = {each.value for each in nodes if isinstance(each, ast.Expr)}
    return [it.value for it in nodes if isinstance(it, ast.Constant) and it not in docstrings]


def test_no_text_that_github_may_show_names_a_command_a_flag_or_a_servers_variable():
    """Only the section on a check's basis has a command. Those who start a server see what is wrong in its settings."""
    at_start = ("remote/access.py", "remote/mirrors.py", "remote/catalog.py", "analysis/runner.py")
    paths = [each for part in ("core", "github", "report/markdown") for each in (PACKAGE / part).rglob("*.py")]
    paths = [
        it for it in paths if "commands" not in it.parts and not str(it).endswith((*at_start, "markdown/basis.py"))
    ]

    assert commands_named("use `preflux fix`, or --entry, or PREFLUX_OFFLINE") == [
        "preflux fix",
        "--entry",
        "PREFLUX_OFFLINE",
    ]
    assert [(path.name, text) for path in paths for text in texts_in(path) if commands_named(str(text))] == []


def test_the_setting_that_a_comment_offers_counts_only_from_the_base():
    [found] = check(FAULTY, BASE).findings
    setting = {".preflux.yaml": re.search(r"```yaml\n(paths:.*?)```", in_full(found), re.DOTALL)[1]}

    assert check(FAULTY | setting, BASE).errors
    assert not check(FAULTY | setting, BASE | setting).findings


@pytest.mark.parametrize(
    "files",
    [
        {"apps/job.json": '{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "job"}}\n'}
        | {"apps/kustomization.yaml": "resources: [job.json, kept.yaml]\n"},
        {"apps/a.yaml": manifest("ConfigMap", "a", body='data:\n  a.json: |\n    {\n      "a": 1 2\n    }\n')},
    ],
    ids=["JSON", "a block of text"],
)
def test_no_ignore_comment_is_offered_where_it_would_change_the_data(files):
    [found] = check(BASE | files, BASE).findings
    assert ("ignore[" in in_full(found), "paths:" in in_full(found)) == (False, True)


def test_a_locked_rule_offers_only_the_label():
    organisation = organisation_in(tree({".github/preflux.yaml": "locked: [missing-namespace]\n"}))
    [found] = check(FAULTY, BASE, organisation=organisation).findings
    text = in_full(found, label="preflux-emergency").partition("If preflux is wrong")[2]
    assert ("has locked" in text, "```" in text, "`preflux-emergency`" in text) == (True, False, True)


@pytest.mark.parametrize(("is_hidden", "name"), [(False, "house-rule/canary"), (True, "house-rule")])
def test_a_house_rule_is_ignored_by_its_name_unless_that_is_private(is_hidden, name):
    organisation = organisation_in(tree(organisation_files("", policy("canary"))), is_hidden=is_hidden)
    [found] = check(BASE | web(), BASE, organisation=organisation).findings
    assert (f"ignore[{name}]" in in_full(found), "canary" in in_full(found)) == (True, not is_hidden)


@pytest.mark.parametrize(("is_whole_file", "annotated"), [(False, []), (True, [("apps/gone.yaml", 1)])])
def test_a_deletion_is_shown_as_such_and_marks_no_neighbour(is_whole_file, annotated):
    result = report(finding(deletion=Deletion("apps/gone.yaml", 7, ("- db.yaml",), is_whole_file)))
    [review] = plan_review(result, "1" * 40, Diff({"apps/a.yaml": [Lines("apps/a.yaml", 1, 9)]}), Conversation())
    [update] = plan_verdict(result, CheckRun(1), CheckPolicy())

    assert (review.comments, "```diff\n-- db.yaml\n```" in review.body) == ((), True)
    assert [(each.path, each.start_line) for each in update.annotations] == annotated
    assert "file=" not in next(as_commands(result))


def test_a_fix_that_puts_a_line_back_is_still_suggested_there():
    result = report(finding(deletion=Deletion("apps/a.yaml", 5, ("  namespace: shop",), False), fix=fix()))
    [review] = plan_review(result, "1" * 40, Diff({"apps/a.yaml": [Lines("apps/a.yaml", 1, 9)]}), Conversation())
    assert "```suggestion" in review.comments[0].body


def test_three_objects_on_two_clusters_are_three():
    result = check(TWO | {f"apps/{name}.yaml": manifest("ConfigMap", name) for name in ("p", "q", "r")}, TWO)

    assert (title(result), result.coverage) == ("No new faults · 3 of 3 changed objects checked", Coverage(6, 6))
    assert "3 objects added on `clusters/a` and `clusters/b`." in summary(result)


def test_a_removed_object_counts_once():
    assert title(check(TWO, TWO | {"apps/p.yaml": manifest("ConfigMap", "p")})).endswith(
        "1 of 1 changed object checked"
    )


def test_an_object_that_one_cluster_could_not_check_is_not_checked():
    definition = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.example.com}
spec:
  group: example.com
  names: {kind: Queue, plural: queues}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
    base = TWO | {"clusters/a/crd.yaml": definition}
    result = check(base | {"apps/queue.yaml": manifest("Queue", "orders", api_version="example.com/v1")}, base)

    assert result.coverage == Coverage(2, 1)
    assert title(result).endswith("0 of 1 changed object checked on every cluster")


def test_a_manifest_that_each_cluster_puts_elsewhere_is_one_object():
    base = cluster("a", spec="targetNamespace: default") | cluster("b", spec="targetNamespace: kube-system")
    both = manifest("ConfigMap", "p", body="data: {k: old}\n---\n") + manifest(
        "ConfigMap", "q", body="data: {k: old}\n"
    )
    result = check(base | {"apps/a.yaml": both.replace("old", "new")}, base | {"apps/a.yaml": both})

    assert (title(result), result.coverage) == ("No new faults · 2 of 2 changed objects checked", Coverage(4, 4))
    assert "2 objects changed on" in summary(result)


def test_what_the_terminal_says_beside_the_line_is_said_on_github_too():
    port = deployment(container="ports: [{name: prometheus-metrics, containerPort: 80}]")
    result = check(BASE | {"apps/web.yaml": port}, BASE)
    [found], [update] = result.findings, plan_verdict(result, CheckRun(1), CheckPolicy())

    assert "15 characters" in str(found.label)
    assert f"At this line: {found.label}." in in_full(found, placed=True)
    assert f"At `apps/web.yaml:16`: {found.label}." in update.summary
    assert f"At this line: {found.label}." in update.annotations[0].message


def test_after_a_conflict_the_basis_claims_no_merge():
    head, tip, start = (tree(BASE | {"apps/kept.yaml": manifest("ConfigMap", name)}) for name in ("p", "q", "r"))
    text = basis_section(Basis("a/b", "1" * 40, "2" * 40, "main"), analyse(head, tip, merge_base=start))
    assert ("as merged" in text, "unmerged, since it conflicts with `main`" in text) == (False, True)


CLAIM = manifest(
    "PersistentVolumeClaim",
    "data",
    body="spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n",
)
DELETE = "{$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}}"
HARMLESS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: default}}"
LISTED = "resources: [kept.yaml, claim.yaml]\npatches:\n  - path: patch.yaml\n"


@pytest.mark.parametrize(
    ("entry", "document", "place"),
    [
        (f"  - patch: '{DELETE}'\n", "", "apps/kustomization.yaml:5"),
        ("  - path: delete.yaml\n", "", "apps/kustomization.yaml:5"),
        ("", f"---\n{DELETE}\n", "apps/patch.yaml:3"),
    ],
    ids=["inline", "a new entry", "an old entry's file"],
)
def test_a_patch_that_deletes_is_marked_and_not_an_earlier_edit(entry, document, place):
    base = BASE | {"apps/claim.yaml": CLAIM, "apps/kustomization.yaml": LISTED}
    base |= {"apps/patch.yaml": f"{HARMLESS}\n", "apps/delete.yaml": DELETE}
    head = base | {"apps/kustomization.yaml": f"commonAnnotations: {{a: b}}\n{LISTED}{entry}"}
    head |= {"apps/patch.yaml": f"{HARMLESS}\n{document}"}
    assert places(check(head, base).findings) == [f"warning deleted-data {place}"]


@pytest.mark.parametrize(("volumes", "has_fix"), [(["scratch"], False), (["other"], True)], ids=["deleted", "renamed"])
def test_an_unrelated_volume_is_not_offered_for_one_that_the_change_deletes(volumes, has_fix):
    def files(*names):
        pod = "volumes:\n" + "".join(f"  - {{name: {name}, emptyDir: {{}}}}\n" for name in names)
        return BASE | {"apps/web.yaml": deployment(container="volumeMounts: [{name: logs, mountPath: /a}]", pod=pod)}

    [found] = check(files(*volumes), files("logs") if has_fix else files("logs", *volumes)).findings
    assert (bool(found.fix), "removes that volume" in in_full(found)) == (has_fix, not has_fix)


@pytest.mark.parametrize(
    "text",
    [
        manifest("ConfigMap", "a", body="data:\n  password: VALUE\n"),
        deployment(container="env:\n  - name: DB_PASSWORD\n    value: VALUE"),
    ],
    ids=["a key", "a variable"],
)
def test_a_password_that_the_change_replaces_is_not_quoted(text):
    head, base = (BASE | {"apps/a.yaml": text.replace("VALUE", value)} for value in ("1", "hunter22"))
    [found] = check(head, base).findings
    assert "hunter22" not in repr(found)


class TestNewCluster:
    USER = deployment(namespace="shop", container="envFrom: [{configMapRef: {name: site}}]")
    PROD = cluster() | {"apps/web.yaml": USER}
    OWN = (manifest("Namespace", "shop", None), manifest("ConfigMap", "site", "shop"))

    @pytest.mark.parametrize(("kept", "rule"), [(0, "missing-reference"), (1, "undefined-namespace")])
    def test_it_lacks_what_the_others_keep_in_git(self, kept, rule):
        base = self.PROD | {"clusters/prod/own.yaml": "---\n".join(self.OWN)}
        [found] = check(base | cluster("eu") | {"clusters/eu/own.yaml": self.OWN[kept]}, base).findings

        assert (found.severity, found.rule, found.clusters) == ("warning", rule, ("clusters/eu",))
        assert "to `clusters/eu` too" in str(found.help)
        assert in_full(found).count("clusters/prod/own.yaml") == 1

    def test_what_no_cluster_keeps_in_git_is_no_news(self):
        assert check(self.PROD | cluster("eu"), self.PROD).findings == ()

    def test_a_directory_with_no_flux_is_to_be_bootstrapped(self):
        base = BASE | {".preflux.yaml": "entries: [clusters/prod]\n"}  # else it is taken for a cluster
        [found] = check(base | {"clusters/eu/site.yaml": manifest("ConfigMap", "site")}, base).findings
        assert str(found.help) == "if this is a new cluster, bootstrap Flux on it with the path `clusters/eu`"
