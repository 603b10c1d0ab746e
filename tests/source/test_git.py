"""A commit takes from the work tree only the files that are the same there."""

from bot.core.source.directory import read_directory
from bot.core.source.git import Repository
from tests.cli.running import commit, git, write


def test_a_commit_shares_unchanged_files_with_the_work_tree(tmp_path):
    committed = {name: f"# {name}\n" for name in ("same.yaml", "edited.yaml", "gone.yaml", "same.sh", "edited.sh")}
    git(tmp_path, "init")
    commit(tmp_path, committed)
    write(tmp_path, {"edited.yaml": "a: b\n", "edited.sh": "true\n"})
    (tmp_path / "gone.yaml").unlink()
    work_tree = read_directory(tmp_path)
    files = Repository(tmp_path).tree("HEAD", work_tree).files

    assert {name: file.blob.data.decode() for name, file in files.items()} == committed
    assert files["same.yaml"].blob is work_tree.files["same.yaml"].blob
