import gc
import json
import os
import subprocess
import weakref

import pytest
from click.testing import CliRunner

from bot.cli.main import replay
from bot.core.analysis import analyser, checks
from bot.core.commands.replay import run
from bot.core.errors import PrefluxError
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.registry import DOCS, WHY
from bot.core.rules.rule import Rule
from bot.core.source.git import Repository
from bot.core.source.text import Span
from tests.repos import cluster, deployment, manifest

HOUR = 3600
GOOD = manifest("ServiceAccount", "web")
NO_NAMESPACE = manifest("ServiceAccount", "web", None)
SETTINGS = manifest("ConfigMap", "settings", body="data:\n  a: b\n")
UNPARSABLE = SETTINGS + " c: [\n"


class Checkout:
    """Each commit comes an hour after the one before."""

    def __init__(self, path):
        self.path, self.time = path, 1_700_000_000
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        date = f"@{self.time} +0000"
        environment = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        run = subprocess.run(command, cwd=self.path, env=environment, check=True, capture_output=True, text=True)
        return run.stdout.strip()

    def commit(self, files, subject="Change"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).unlink() if text is None else (self.path / name).write_text(text)
        self.time += HOUR
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def empty(tmp_path):
    return Checkout(tmp_path / "fleet")


@pytest.fixture
def repo(empty):
    empty.commit(cluster() | {"apps/account.yaml": GOOD, "apps/settings.yaml": SETTINGS, "README.md": "Fleet\n"})
    return empty


@pytest.fixture
def examined(monkeypatch):
    """A weak reference to each tree that is examined. A tree with a file `trouble.yaml` raises what it names."""
    trees, examine = [], analyser.Analyser.analyse_tree

    def spy(self, tree, base=None, **options):
        trees.append(weakref.ref(tree))
        if trouble := tree.files.get("trouble.yaml"):
            raise {"limit": PrefluxError("past a limit"), "bug": KeyError("hunter2")}[trouble.text.chars]
        return examine(self, tree, base, **options)

    monkeypatch.setattr(analyser.Analyser, "analyse_tree", spy)
    return trees


def output(path, *options):
    result = CliRunner().invoke(replay, [str(path), *options], standalone_mode=False, catch_exceptions=False)
    assert (result.return_value, result.stderr) == (0, "")
    return result.stdout


def report(path, *options):
    return json.loads(output(path, "--format=json", *options))


def faults(path, *options):
    return [
        (each["rule"], each["path"], each["introduced"], each["repaired"]) for each in report(path, *options)["faults"]
    ]


def test_a_fault_has_its_two_commits_and_its_stay(repo):
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE}, "Tidy the account")
    repo.commit({"apps/account.yaml": "# moved down\n" + NO_NAMESPACE})
    repaired = repo.commit({"apps/account.yaml": GOOD}, "Put the namespace back")
    assert faults(repo.path) == [("missing-namespace", "apps/account.yaml", broke, repaired)]
    assert output(repo.path).splitlines() == [
        f"stopped {broke[:8]} 2023-11-15 Tidy the account",
        "  apps/account.yaml:4: error[missing-namespace]: ServiceAccount `web` has no namespace",
        f"    repaired after 2 hours by {repaired[:8]} 2023-11-15 Put the namespace back",
        "",
        "4 commits replayed: 1 would have been stopped.",
        "1 fault: 1 repaired, 0 still there.",
        "9 of 9 changed objects checked, counted once for each cluster.",
    ]


def test_an_end_outside_the_replay_is_null(repo):
    repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repaired = repo.commit({"apps/account.yaml": GOOD})
    again = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    assert [each[2:] for each in faults(repo.path, "--last=2")] == [(None, repaired), (again, None)]
    assert report(repo.path, "--last=2")["stopped"] == [again]


def test_the_first_commit_can_bring_a_fault(empty):
    first = empty.commit(cluster() | {"apps/account.yaml": NO_NAMESPACE})
    assert [each[2:] for each in faults(empty.path, "--last=" + "9" * 30)] == [(first, None)]


def test_warnings_are_no_faults(repo):
    listing = "commonLabels: {team: shop}\nresources: [account.yaml, settings.yaml]\n"
    warned = repo.commit({"apps/kustomization.yaml": listing})
    repo.commit({"apps/kustomization.yaml": listing + "# The same warning\n"})
    assert output(repo.path).splitlines()[:5] == [
        f"warned {warned[:8]} 2023-11-15 Change",
        "  apps/kustomization.yaml:1: warning[deprecated-field]: `commonLabels` is deprecated",
        "",
        "3 commits replayed: none would have been stopped.",
        "1 warning in 1 commit.",
    ]
    result = report(repo.path)
    assert result["faults"] == []
    assert [(each["commit"], each["rule"]) for each in result["warnings"]] == [(warned, "deprecated-field")]


def test_it_says_how_much_it_checked(repo):
    blind = repo.commit({"apps/plan.yaml": manifest("Plan", "a", api_version="example.com/v1")})
    repo.commit({"apps/settings.yaml": SETTINGS + "  c: d\n"})
    result = report(repo.path, "--last=2")
    assert result["coverage"] == {"changed": 2, "checked": 1}
    assert result["not_fully_checked"] == [{"commit": blind, "changed": 1, "checked": 0}]
    assert [each["path"] for each in result["unchecked"]] == ["apps/plan.yaml"]
    assert output(repo.path).endswith(
        "6 of 7 changed objects checked, counted once for each cluster; none in 1 commit.\n"
    )


def test_a_merge_is_one_commit(repo):
    repo.git("switch", "--create", "topic")
    repo.commit({"apps/settings.yaml": UNPARSABLE})
    repo.commit({"apps/settings.yaml": SETTINGS, "apps/account.yaml": NO_NAMESPACE})
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--message=Merge", "topic")
    assert faults(repo.path) == [("missing-namespace", "apps/account.yaml", repo.git("rev-parse", "HEAD"), None)]


@pytest.mark.parametrize("broken", [UNPARSABLE, manifest("ConfigMap", "settings", None)], ids=["file", "object"])
def test_a_fault_follows_a_rename(repo, broken):
    broke = repo.commit({"apps/settings.yaml": broken})
    repo.commit({"apps/settings.yaml": None, "apps/renamed.yaml": broken})
    repaired = repo.commit({"apps/renamed.yaml": SETTINGS})
    assert [each[1:] for each in faults(repo.path)] == [("apps/settings.yaml", broke, repaired)]


def test_one_cause_in_two_clusters_is_one_fault_until_both_are_cured(repo):
    repo.commit(cluster("staging"))
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repo.commit(cluster("staging", spec="targetNamespace: default"))
    repaired = repo.commit(cluster("prod", spec="targetNamespace: default"))
    assert [each[2:] for each in faults(repo.path)] == [(broke, repaired)]


@pytest.mark.parametrize("path", ["apps/account.yaml", "clusters/prod/apps.yaml"])
def test_a_fault_that_a_broken_build_hides_is_not_repaired(repo, path):
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    whole = (repo.path / path).read_text()
    hid = repo.commit({path: whole + " c: [\n"})
    repo.commit({"apps/settings.yaml": SETTINGS + "  c: d\n"})
    uncovered = repo.commit({path: whole})
    assert faults(repo.path) == [
        ("missing-namespace", "apps/account.yaml", broke, None),
        ("yaml-syntax", path, hid, uncovered),
    ]


@pytest.mark.parametrize("broken", [NO_NAMESPACE, GOOD + " c: [\n"], ids=["object", "file"])
@pytest.mark.parametrize("cure", [GOOD, None], ids=["edited", "deleted"])
def test_a_repair_counts_while_another_file_stays_broken(repo, broken, cure):
    broke = repo.commit({"apps/account.yaml": broken, "apps/settings.yaml": UNPARSABLE})
    repaired = repo.commit({"apps/account.yaml": cure})
    ends = [each[1:] for each in faults(repo.path)]
    assert ends == [("apps/account.yaml", broke, repaired), ("apps/settings.yaml", broke, None)]


def test_a_fault_outlasts_the_loss_of_the_only_cluster(repo):
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repo.commit(dict.fromkeys(cluster()))
    back = repo.commit(cluster())
    repaired = repo.commit({"apps/account.yaml": GOOD})
    assert [each[2:] for each in faults(repo.path)] == [(broke, repaired)]
    assert f"stopped {back[:8]} 2023-11-15 Change\n  again: apps/account.yaml:4" in output(repo.path)


def test_renaming_a_cluster_repairs_nothing(repo):
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repo.commit(dict.fromkeys(cluster()) | cluster("live"))
    assert [each[2:] for each in faults(repo.path)] == [(broke, None)]


def test_a_fault_ends_with_a_cluster_that_is_retired(repo):
    broke = repo.commit(cluster("staging", "./trial") | {"trial/account.yaml": NO_NAMESPACE})
    retired = repo.commit(dict.fromkeys(cluster("staging")))
    assert [each[2:] for each in faults(repo.path)] == [(broke, retired)]


def test_what_a_repair_uncovers_is_put_down_to_its_author(repo):
    whole = (repo.path / "clusters/prod/apps.yaml").read_text()
    hid = repo.commit({"clusters/prod/apps.yaml": whole + " c: [\n"})
    wrote = repo.commit({"apps/worker.yaml": manifest("ServiceAccount", "worker", None)})
    repo.commit({"clusters/prod/apps.yaml": whole})
    assert faults(repo.path)[1:] == [("missing-namespace", "apps/worker.yaml", wrote, None)]
    assert report(repo.path)["stopped"] == [hid]
    assert faults(repo.path, "--last=1")[1][2] is None


def test_a_harmful_change_stays_until_it_is_undone(repo, monkeypatch):
    def check(head, base):
        for path in base.tree.files.keys() - head.tree.files.keys():
            yield Finding(Consequence.FAILURE, msg("it is removed"), Span(path))

    monkeypatch.setattr(checks, "RULES", (Rule("removed", msg("It is needed."), fleet_change=check),))
    monkeypatch.setitem(WHY, "removed", msg("It is needed."))
    monkeypatch.setitem(DOCS, "removed", "A rule for this test.\n\n    a: b  # <- error")
    broke = repo.commit({"apps/account.yaml": None})
    repo.commit({"apps/settings.yaml": SETTINGS + "  c: d\n"})
    undone = repo.commit({"apps/account.yaml": GOOD})
    assert faults(repo.path) == [("removed", "apps/account.yaml", broke, undone)]


def test_the_revert_of_a_refused_update_is_its_repair(repo):
    repo.commit({"apps/web.yaml": deployment()})
    broke = repo.commit({"apps/web.yaml": deployment().replace("app: web", "app: site")})
    undone = repo.commit({"apps/web.yaml": deployment()})
    assert faults(repo.path) == [("immutable-field", "apps/web.yaml", broke, undone)]
    assert report(repo.path)["stopped"] == [broke]


def test_turning_a_rule_on_blames_no_later_commit(repo):
    repo.commit({".preflux.yaml": 'rules: {missing-namespace: "off"}\n'})
    repo.commit({"apps/account.yaml": NO_NAMESPACE})
    turned_on = repo.commit({".preflux.yaml": None})
    repo.commit({"apps/settings.yaml": SETTINGS + "  c: d\n"})
    result = report(repo.path)
    assert (result["stopped"], len(result["faults"])) == ([turned_on], 1)


def test_a_commit_with_no_verdict_is_listed(repo, examined):
    limit = repo.commit({"trouble.yaml": "limit", "apps/account.yaml": NO_NAMESPACE})
    bug = repo.commit({"trouble.yaml": "bug"})
    seen = repo.commit({"trouble.yaml": None})
    assert report(repo.path)["no_verdict"] == [
        {"commit": limit, "reason": "past a limit"},
        {"commit": bug, "reason": "preflux crashed with KeyError, which is a bug"},
    ]
    assert [each[2:] for each in faults(repo.path)] == [(seen, None)]
    assert f"no verdict {limit[:8]}" in output(repo.path)


def test_no_verdict_at_all_is_a_failure(repo, examined):
    repo.commit({"trouble.yaml": "limit"})
    with pytest.raises(PrefluxError, match="no commit could be analysed: past a limit"):
        output(repo.path, "--last=1")


def test_commits_without_a_cluster_are_counted(empty):
    empty.commit({"README.md": "Soon\n"})
    assert output(empty.path).endswith("1 commit replayed: none would have been stopped. 1 held nothing to check.\n")


def test_commits_that_touch_nothing_relevant_are_not_examined(repo, examined):
    repo.commit({"README.md": "Our fleet\n", "NOTES.md": "None\n"})
    repo.commit({})
    assert report(repo.path, "--last=2")["commits"] == 2
    assert len(examined) == 1


def test_any_file_that_a_build_reads_is_relevant(repo):
    generator = "configMapGenerator: [{name: page, namespace: default, files: [page.md]}]\n"
    repo.commit({"apps/kustomization.yaml": generator, "apps/page.md": "Hello\n"})
    broke = repo.commit({"apps/page.md": None})
    repaired = repo.commit({"apps/page.md": "Hello\n"})
    assert faults(repo.path) == [("missing-file", "apps/kustomization.yaml", broke, repaired)]


def test_old_trees_are_let_go(repo, examined, monkeypatch):
    for number in range(8):
        repo.commit({"apps/account.yaml": manifest("ServiceAccount", f"web-{number}", None)})
    alive, record = [], run.ErrorHistory.record

    def counting(*arguments):
        record(*arguments)
        gc.collect()
        alive.append(sum(tree() is not None for tree in examined))

    monkeypatch.setattr(run.ErrorHistory, "record", counting)
    assert len(faults(repo.path)) == 8
    assert max(alive) <= 4  # the commit, its base, and the two that the verdict on that was given


def test_neighbours_share_blobs_for_as_long_as_a_tree_holds_them(repo):
    repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repository = Repository(repo.path)
    old, new = repository.tree("HEAD~"), repository.tree("HEAD")
    assert old.files["apps/settings.yaml"].blob is new.files["apps/settings.yaml"].blob
    replaced = weakref.ref(old.files["apps/account.yaml"].blob)
    del old
    assert replaced() is None


def test_a_shallow_clone_does_not_blame_its_oldest_commit(repo, tmp_path):
    repo.commit({"apps/account.yaml": NO_NAMESPACE})
    repo.commit({"README.md": "Our fleet\n"})
    repaired = repo.commit({"apps/account.yaml": GOOD})
    repo.git("clone", "--depth=2", repo.path.as_uri(), str(tmp_path / "shallow"))
    assert [each[2:] for each in faults(tmp_path / "shallow")] == [(None, repaired)]
    assert "shallow clone" in output(tmp_path / "shallow", "--last=5")
    assert "shallow clone" not in output(tmp_path / "shallow", "--last=1")


def test_the_work_tree_is_neither_read_nor_touched(repo):
    repo.commit({"apps/account.yaml": NO_NAMESPACE})
    (repo.path / "apps/settings.yaml").write_text(UNPARSABLE)
    before = {file: file.stat().st_mtime_ns for file in repo.path.rglob("*")}
    assert [each[0] for each in faults(repo.path)] == ["missing-namespace"]
    assert {file: file.stat().st_mtime_ns for file in repo.path.rglob("*")} == before


def test_an_entry_point_can_be_named(empty):
    first = empty.commit({"site/account.yaml": NO_NAMESPACE + " c: [\n"})
    assert faults(empty.path) == []
    assert faults(empty.path, "--entry=./site/") == [("yaml-syntax", "site/account.yaml", first, None)]
    assert len(faults(empty.path, f"--entry={empty.path}/site")) == 1
    with pytest.raises(PrefluxError, match="the entry point elsewhere is not a directory"):
        output(empty.path, "--entry=elsewhere")


def test_a_subject_cannot_steer_the_terminal(repo):
    repo.commit({"apps/account.yaml": NO_NAMESPACE}, "a\x1b[2J\rb \u202e ##[error]" + "x" * 500)
    heading = output(repo.path).splitlines()[0]
    assert "a\\x1b[2J\\rb \\u202e ##\\[error]" in heading
    assert len(heading) < 120


def test_a_secret_stays_out_of_the_output(repo):
    repo.commit({"apps/secret.yaml": manifest("Secret", "login", body="stringData:\n  a: hunter2\n  a: hunter2\n")})
    shown = output(repo.path) + output(repo.path, "--format=json")
    assert "duplicate-key" in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("number", ["0", "-3", "many", "1.5", ""])
def test_a_bad_number_gets_one_sentence(repo, number):
    with pytest.raises(PrefluxError, match="--last takes a number of commits"):
        output(repo.path, f"--last={number}")


def test_no_history_gets_one_sentence(empty, tmp_path):
    with pytest.raises(PrefluxError, match="has no commits yet"):
        output(empty.path)
    with pytest.raises(PrefluxError, match="is not a Git checkout"):
        output(tmp_path)
    with pytest.raises(PrefluxError, match="does not exist"):
        output(tmp_path / "absent")
    empty.commit({"README.md": "Soon\n"})
    (empty.path / "untracked").mkdir()
    with pytest.raises(PrefluxError, match="tracks nothing there"):
        output(empty.path / "untracked")


def test_an_api_version_is_judged_by_the_flux_of_its_day(repo):
    body = "spec: {interval: 1h, url: 'oci://example.com/a'}"
    old = manifest("OCIRepository", "a", body=body, api_version="source.toolkit.fluxcd.io/v1beta2")
    repo.commit({"apps/source.yaml": old})
    assert report(repo.path)["warnings"] == []
    repo.time = 1_790_000_000
    repo.commit({"apps/source.yaml": None})
    again = repo.commit({"apps/source.yaml": old})
    assert [(each["commit"], each["rule"]) for each in report(repo.path)["warnings"]] == [(again, "unserved-api")]


def test_a_schema_in_the_repository_is_relevant(repo):
    def schema(size):
        spec = {"type": "object", "properties": {"size": {"type": size}}}
        return {"schemas/example.com/thing_v1.json": json.dumps({"type": "object", "properties": {"spec": spec}})}

    thing = manifest("Thing", "a", body="spec: {size: 1}\n", api_version="example.com/v1")
    settings = "schemas: [./schemas]\nrules: {invalid-field: error}\n"
    repo.commit({".preflux.yaml": settings, "apps/thing.yaml": thing} | schema("integer"))
    broke, repaired = repo.commit(schema("string")), repo.commit(schema("integer"))
    assert faults(repo.path) == [("invalid-field", "apps/thing.yaml", broke, repaired)]


def test_a_commit_that_claims_a_time_past_the_calendar_gets_its_verdict(repo):
    repo.time = 300_000_000_000
    broke = repo.commit({"apps/account.yaml": NO_NAMESPACE})
    assert report(repo.path)["stopped"] == [broke]
    assert "9999-12-31" in output(repo.path)


def test_a_warning_that_its_own_commit_is_excused_is_not_blamed_on_the_next(repo, monkeypatch):
    def check(cluster, fleet, base):
        path = "apps/worker.yaml"
        if path in fleet.tree.files and (base is None or path in base.tree.files):
            yield Finding(Consequence.MISTAKE, msg("it is idle"), Span(path))

    monkeypatch.setattr(checks, "RULES", (Rule("idle", msg("It does nothing."), cluster_with_base=check),))
    monkeypatch.setitem(WHY, "idle", msg("It does nothing."))
    monkeypatch.setitem(DOCS, "idle", "A rule for this test.")
    repo.commit({"apps/worker.yaml": manifest("ServiceAccount", "worker")})
    repo.commit({"apps/settings.yaml": SETTINGS + "  c: d\n"})
    assert report(repo.path)["warnings"] == []
