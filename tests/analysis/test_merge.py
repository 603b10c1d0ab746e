"""What is judged is the merge, and what is shown is the head."""

import random
import subprocess

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.commands.fix import fixed_files
from bot.core.source.edits import Edit
from bot.core.source.git import Repository
from bot.core.source.merge import edits_in_head, merge_trees
from tests.repos import cluster, manifest, places, tree

FIRST, LAST = manifest("ConfigMap", "first"), manifest("ConfigMap", "last")
MERGE_BASE = cluster() | {
    "apps/kustomization.yaml": "resources:\n  - all.yaml\n",
    "apps/all.yaml": f"{FIRST}---\n{LAST}",
    "parts/till.yaml": manifest("ServiceAccount", "till"),
}
FAULTY = f"{FIRST}---\n{LAST}---\n{manifest('ServiceAccount', 'job', None)}"


def merged(head, tip, merge_base=MERGE_BASE):
    return analyse(tree(merge_base | head), tree(merge_base | tip), merge_base=tree(merge_base))


def test_a_change_that_passes_alone_fails_once_merged():
    head = {"apps/kustomization.yaml": "resources:\n  - all.yaml\n  - ../parts/till.yaml\n"}
    assert not merged(head, {}).findings
    assert places(merged(head, {"parts/till.yaml": None}).findings) == ["error missing-file apps/kustomization.yaml:3"]


def test_a_change_that_fails_alone_passes_once_merged():
    head = {"apps/kustomization.yaml": "resources:\n  - all.yaml\n  - door.yaml\n"}
    assert merged(head, {}).errors
    assert not merged(head, {"apps/door.yaml": manifest("ServiceAccount", "door")}).findings


def test_a_fault_that_arrived_on_the_base_is_not_the_changes():
    report = merged({"README.md": "Fleet\n"}, {"apps/all.yaml": FAULTY})
    assert not report.findings
    assert [each.rule for each in report.existing] == ["missing-namespace"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_and_fixes_are_the_heads(ending):
    def saved(text):
        return {"apps/all.yaml": text.replace("\n", ending).encode()}

    merge_base = MERGE_BASE | saved(MERGE_BASE["apps/all.yaml"])
    head, tip = saved(FAULTY), saved("# one\n# two\n" + MERGE_BASE["apps/all.yaml"])
    (finding,) = merged(head, tip, merge_base).findings
    assert (finding.line, finding.excerpt.lines[-1]) == (16, "  name: job")
    assert [(hunk.line, hunk.new) for hunk in finding.fix.hunks] == [(16, ("  name: job", "  namespace: default"))]
    files = fixed_files(tree(merge_base | head), tree(merge_base | tip), merge_base=tree(merge_base))
    assert files == saved(FAULTY + "  namespace: default\n")


def test_a_fix_follows_a_file_that_the_head_renamed_and_the_base_edited():
    head = {"apps/kustomization.yaml": "resources:\n  - maps.yaml\n", "apps/all.yaml": None, "apps/maps.yaml": FAULTY}
    (finding,) = merged(head, {"apps/all.yaml": "# one\n# two\n" + MERGE_BASE["apps/all.yaml"]}).findings
    assert [(hunk.path, hunk.line) for hunk in finding.fix.hunks] == [("apps/maps.yaml", 16)]


def test_each_fix_merges_only_its_own_file_again(monkeypatch):
    names = [f"{number}.txt" for number in range(5)]
    merge_base = tree(dict.fromkeys(names, lines()))
    head, tip = tree(dict.fromkeys(names, lines(key1="head"))), tree(dict.fromkeys(names, lines(key9="tip")))
    merge, commands, run = merge_trees(head, tip, merge_base), [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command) or run(command, **more))
    at = merge.result.files["0.txt"].text.start_of
    assert edits_in_head(merge, [Edit("0.txt", at(4), at(4), "# new\n")])
    assert len(commands) == 1
    assert edits_in_head(merge, [Edit("0.txt", at(9), at(9) + 3, "KEY")]) is None  # next to the base's line


def test_an_edit_follows_a_file_that_the_base_renamed():
    tip = {
        "apps/kustomization.yaml": "resources:\n  - maps.yaml\n",
        "apps/all.yaml": None,
        "apps/maps.yaml": MERGE_BASE["apps/all.yaml"],
    }
    assert places(merged({"apps/all.yaml": FAULTY}, tip).findings) == ["error missing-namespace apps/all.yaml:16"]


def test_a_fault_on_a_line_of_the_base_says_so_and_offers_no_fix():
    tip = {"apps/kustomization.yaml": "resources:\n  - all.yaml\n  - ../parts/till.yaml\n"}
    (finding,) = merged({"parts/till.yaml": None}, tip).findings
    assert (finding.path, finding.line, finding.fix) == ("apps/kustomization.yaml", 2, None)
    assert "line 3 of `apps/kustomization.yaml` once merged" in str(finding.notes[-1])


def test_a_conflict_is_said_and_the_head_is_compared_with_the_merge_base():
    report = merged({"apps/all.yaml": FAULTY}, {"apps/all.yaml": MERGE_BASE["apps/all.yaml"] + "data: {}\n"})
    assert places(report.findings) == ["error missing-namespace apps/all.yaml:16"]
    assert [gap.path for gap in report.unchecked if "conflicts" in str(gap.reason)] == ["apps/all.yaml"]


def test_the_settings_are_the_tips_also_in_a_conflict():
    merge_base = MERGE_BASE | {".preflux.yaml": "rules: {missing-namespace: 'off'}\n"}
    tip = {"apps/all.yaml": MERGE_BASE["apps/all.yaml"] + "data: {}\n", ".preflux.yaml": None}
    assert merged({"apps/all.yaml": FAULTY}, tip, merge_base).errors


@pytest.mark.parametrize("seed", range(25))
def test_the_merge_is_gits(tmp_path, seed):
    chance = random.Random(seed)

    def git(*arguments, check=True):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "merge.directoryRenames=false"]
        return subprocess.run(["git", "-C", tmp_path, *identity, *arguments], check=check, capture_output=True)

    def commit_changes(branch):
        git("checkout", "-qb", branch, "merge_base")
        for path in chance.sample(sorted(tmp_path.glob("*.yaml")), 2):
            lines, action = path.read_text().splitlines(keepends=True), chance.random()
            lines[chance.randrange(len(lines))] = f"{branch}: {action}\n"
            path.unlink()
            if action > 0.1:
                path.with_stem(path.stem + branch * (action < 0.4)).write_text("".join(lines))
        git("add", "--all")
        git("commit", "-m", branch)

    git("init", "-b", "merge_base")
    for name in "abc":
        (tmp_path / f"{name}.yaml").write_text("".join(f"{name}{number}: value\n" for number in range(20)))
    git("add", "--all")
    git("commit", "-m", "merge_base")
    commit_changes("head")
    commit_changes("tip")
    repository = Repository(tmp_path)
    ours = merge_trees(*map(repository.tree, ("head", "tip", "merge_base")))
    assert (ours.conflict is not None) == bool(git("merge", "--no-edit", "head", check=False).returncode)
    if ours.conflict is None:
        expected = {path.name: path.read_bytes() for path in tmp_path.glob("*.yaml")}
        assert {name: file.blob.data for name, file in ours.result.files.items()} == expected


def lines(**edited):
    return "".join(f"key{number}: {edited.get(f'key{number}', 'value')}\n" for number in range(20))


@pytest.mark.parametrize(
    ("merge_base", "head", "tip", "expected"),
    [
        pytest.param(
            {"a": lines()},
            {"b": lines(key1="head")},
            {"b": lines(key9="tip")},
            {"b": lines(key1="head", key9="tip")},
            id="both rename it alike",
        ),
        pytest.param(
            {"a": lines(), "c": lines(key5="c")},
            {"b": lines()},
            {"a": lines(), "c": lines(key5="c", key9="tip")},
            None,
            id="an edit of a removed file does not go to its renamed sibling",
        ),
        pytest.param(
            {"a": lines(), "c": lines(key5="c")},
            {"b": lines()},
            {"a": lines()},
            {"b": lines()},
            id="both remove the sibling of a renamed file",
        ),
        pytest.param(
            {"a.yaml": lines()},
            {"a.yaml": lines(key1="head")},
            {"a.off": lines()},
            {"a.off": lines(key1="head")},
            id="another suffix",
        ),
        pytest.param({"a": b"\0old"}, {"b": b"\0old"}, {"a": b"\0new"}, {"b": "\0new"}, id="binary"),
        pytest.param({"a": ""}, {"b": ""}, {"a": lines()}, None, id="an empty file is never renamed"),
    ],
)
def test_renames_are_merged_as_git_does(merge_base, head, tip, expected):
    ours = merge_trees(tree(head), tree(tip), tree(merge_base))
    assert (None if ours.conflict else {name: file.text.chars for name, file in ours.result.files.items()}) == expected


def test_two_fixes_that_clash_cost_no_third():
    twins = [manifest("ServiceAccount", name) for name in ("Twin", "TWIN")]
    head = {"apps/all.yaml": "---\n".join([*twins, manifest("ServiceAccount", "door", None)])}
    (text,) = fixed_files(tree(MERGE_BASE | head), tree(MERGE_BASE)).values()
    assert text.decode() == head["apps/all.yaml"].replace("Twin", "twin") + "  namespace: default\n"
