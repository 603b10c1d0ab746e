import subprocess

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.errors import PrefluxError
from bot.core.source import document
from bot.core.source.directory import read_directory
from bot.core.source.document import read_document
from bot.core.source.git import Repository
from bot.core.tools import process
from tests.repos import check, cluster, manifest, tree


def git(path, *arguments, text=None):
    return subprocess.check_output(["git", "-C", path, *arguments], input=text, text=True).strip()


def as_commit(path):
    git(path, "init", "--quiet")
    git(path, "add", ".")
    return Repository(path).tree(git(path, "write-tree"))


def as_checkout(path):
    git(path, "init", "--quiet")
    return read_directory(path)


@pytest.fixture(params=[read_directory, as_checkout, as_commit])
def read(request, tmp_path):
    def read(files):
        for name, file in tree(files).files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(file.blob.data)
        return request.param(tmp_path)

    return read


def test_one_file_too_many(read, monkeypatch):
    monkeypatch.setattr("bot.core.source.tree.MOST_FILES", 3)
    assert len(read(dict.fromkeys("abc", "")).files) == 3
    with pytest.raises(PrefluxError, match="limit of 3 files"):
        read({"d": ""})


@pytest.mark.parametrize("more", [{"b.yml": b"#" * 600_000}, {"c.yaml": b"c" * 5_000_000}], ids=["copy", "large"])
def test_too_much_yaml(read, monkeypatch, more):
    monkeypatch.setattr("bot.core.source.tree.MOST_YAML_BYTES", 1 << 20)
    assert len(read({"a.yaml": b"#" * 600_000, "video.mp4": bytes(2 << 20)}).files) == 2
    with pytest.raises(PrefluxError, match="limit of 1 MB of YAML"):
        read(more)


@pytest.mark.parametrize(
    ("name", "complaint"), [("f", "200,000 files"), ("f" * 200, "names of the repository's files")]
)
def test_a_small_commit_that_lists_a_billion_files(tmp_path, name, complaint):
    git(tmp_path, "init", "--quiet")
    entry = f"100644 blob {git(tmp_path, 'hash-object', '-w', '--stdin', text='')}"
    for _ in range(9):
        digest = git(tmp_path, "mktree", text="".join(f"{entry}\t{name}{number}\n" for number in range(10)))
        entry = f"040000 tree {digest}"
    with pytest.raises(PrefluxError, match=complaint):
        Repository(tmp_path).tree(digest)


def test_large_files_that_no_build_reads_cost_nothing(read, monkeypatch):
    for module in (document, process):
        monkeypatch.setattr(module, "MAX_CHARACTERS", 1 << 20)
    monkeypatch.setattr(process, "MOST_INPUT_BYTES", 1 << 20)
    base = cluster() | {"apps/kustomization.yaml": "resources: [a.yaml]", "apps/a.yaml": manifest("ConfigMap", "a")}
    large = {"apps/video.mp4": bytes(2 << 20), "vendor/crds.yaml": manifest("ConfigMap", "b") + "#" * (2 << 20)}
    report = analyse(read(base | large | {"apps/a.yaml": manifest("ConfigMap", "a", None)}), tree(base))
    assert [each.rule for each in report.errors] == ["missing-namespace"]


def test_a_file_past_the_limit_that_a_build_reads_is_named(monkeypatch):
    for module in (document, process):
        monkeypatch.setattr(module, "MAX_CHARACTERS", 1 << 20)
    with pytest.raises(PrefluxError, match=r"apps/a\.yaml is past a limit: it is larger than 1 MB"):
        check(cluster() | {"apps/a.yaml": manifest("ConfigMap", "a") + "#" * (1 << 20)})


def test_one_long_value_with_many_aliases_is_past_a_limit():
    def problem(aliases):
        return read_document(f"a: &a {'x' * (1 << 20)}\nb: [{'*a, ' * aliases}]").problem

    assert (problem(32), problem(33).past_limit) == (None, True)
