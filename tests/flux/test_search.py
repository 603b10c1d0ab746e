"""What the search for entry points walks, and what it reads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.core.disk_cache import DiskCache
from bot.core.flux import walk as walk_module
from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.entry.entry_search import EntrySearch
from bot.core.flux.toolchain import Toolchain
from bot.core.remote.access import Access
from bot.core.remote.remote import Remote
from bot.core.settings.model import Settings
from bot.core.source.tree import Blob, File, Tree
from tests.repos import flux_kustomization, manifest, tree

JOB = manifest("ServiceAccount", "job")
PROD = {"clusters/prod/apps.yaml": flux_kustomization(), "apps/job.yaml": JOB}


def toolchain_on(directory=None):
    store = DiskCache(directory)
    return Toolchain(store, Remote(Access(), store), ())


def search(files):
    """The batches that are walked, and the entry points that are kept."""
    archiver, toolchain, batches = Archiver(tree(files)), toolchain_on(), []

    def visit(entries):
        batches.extend([[each.directory for each in entries]] if entries else [])
        with ThreadPoolExecutor(1) as pool:
            return [walk_module.walk_cluster(each, archiver, toolchain, Settings(), pool).summary for each in entries]

    found = EntrySearch(archiver, toolchain, visit).unaided(())
    return batches, sorted(each.name for each in found)


def test_guessed_clusters_are_walked_in_one_batch():
    files = PROD | {f"clusters/{name}/apps.yaml": flux_kustomization() for name in ("dev", "lab")}
    names = ["clusters/dev", "clusters/lab", "clusters/prod"]
    assert search(files) == ([names], names)


def test_a_library_beside_a_cluster_is_never_built():
    files = PROD | {"catalog/web.yaml": flux_kustomization("web", "./catalog/web"), "catalog/web/job.yaml": JOB}
    assert search(files) == ([["clusters/prod"]], ["clusters/prod"])


def test_a_part_waits_for_the_entry_point_that_leads_to_it():
    files = {
        "clusters/prod/apps/web.yaml": flux_kustomization("web", "./web"),
        "clusters/prod/flux/apps.yaml": flux_kustomization("apps", "./clusters/prod/apps"),
        "web/job.yaml": JOB,
    }
    assert search(files) == ([["clusters/prod/flux"]], ["clusters/prod/flux"])


@pytest.mark.parametrize(
    "root",
    [
        {"live/root.yaml": flux_kustomization("root", "./live")},
        {"live/root.yaml": flux_kustomization("root", "./${AT}", "postBuild: {substitute: {AT: live}}")},
        {
            "live/kustomization.yaml": "resources: [../base/root.yaml]\npatches: [{path: p, target: {name: root}}]",
            "live/p": "- {op: add, path: /spec/path, value: ./live}",
            "base/root.yaml": flux_kustomization("root", "./nowhere"),
        },
    ],
)
def test_a_directory_that_renders_itself_is_a_cluster_whatever_its_name(root):
    assert search(PROD | root)[1] == ["clusters/prod", "live"]


def test_what_applies_a_clusters_directory_is_its_root():
    files = PROD | {"bootstrap/prod.yaml": flux_kustomization("prod", "./clusters/prod")}
    assert search(files) == ([["bootstrap"]], ["bootstrap"])


def test_a_later_run_reads_no_file_whose_digest_it_knows(tmp_path):
    files = tree(PROD | {"apps/kustomization.yaml": "resources: [job.yaml]"})
    summaries = {each.name: each for each in walk_module.walk(files, toolchain_on(tmp_path), Settings()).summaries}
    unreadable = Tree({name: File(name, Blob(pytest.fail, file.blob.digest)) for name, file in files.files.items()})

    def visit(entries):
        return [summaries[each.directory] for each in entries]

    assert EntrySearch(Archiver(unreadable), toolchain_on(tmp_path), visit).unaided(()) == [summaries["clusters/prod"]]
