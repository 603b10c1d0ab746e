"""What GitHub shows needs no command line, and the ways past a finding work as it says."""

import ast
import re
from pathlib import Path

import pytest

import bot
from bot.core.analysis.report import Coverage, Deletion
from bot.core.settings.organisation import organisation_in
from bot.github.plan.check import CheckPolicy, plan_verdict
from bot.github.plan.review import plan_review
from bot.github.state.check_runs import CheckRun
from bot.github.state.conversation import Conversation
from bot.github.state.diff import Diff, Lines
from bot.report.markdown.finding import in_full
from bot.report.markdown.summary import summary, title
from bot.report.workflow import as_commands
from tests.github.reports import finding, fix, report
from tests.report.commands import commands_named
from tests.repos import check, cluster, manifest, tree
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
