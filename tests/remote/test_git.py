import pytest

from bot.core.remote import limits
from bot.core.remote.results import Absent, Fetched, Unavailable
from bot.core.source.values import Unknown
from tests.hosts import LOGIN, Hosts


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("git")) as hosts:
        web = hosts.web()
        commits = {
            name: web.add_commit("org/app", {"a/name": name}, branch, tag).revision
            for name, branch, tag in [
                ("old", "main", None),
                ("one", "main", "v1.0.0"),
                ("two", "main", "1.10.0"),
                ("short", "main", "1.11"),
                ("candidate", "main", "v2.0.0-rc.1"),
                ("main", "main", None),
                ("master", "master", None),
                ("namesake", "v1.0.0", None),
            ]
        }
        yield f"{web.url}/org/app", commits, hosts.access()


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ({}, "master"),
        ({"branch": "main"}, "main"),
        ({"branch": "v1.0.0"}, "namesake"),
        ({"branch": "main", "semver": "1.x"}, "two"),
        ({"semver": ">=1.0.0-0"}, "candidate"),
        ({"semver": "1.x", "tag": "v1.0.0"}, "one"),
        ({"tag": "v1.0.0", "name": "refs/heads/main"}, "main"),
        ({"name": "v1.0.0"}, "one"),
        ({"name": "HEAD"}, "main"),
        ({"name": "refs/tags/v1.0.0^{}"}, "one"),
        ({"name": "refs/heads/main", "commit": "old"}, "old"),
        ({"name": "old"}, "old"),
    ],
)
def test_a_ref_is_resolved_as_flux_resolves_it(history, remote, ref, expected):
    url, commits, access = history
    fetched = remote(access).git(url, {key: commits["old"] if it == "old" else it for key, it in ref.items()})
    assert (fetched.revision, fetched.tree.files["a/name"].text.chars) == (commits[expected], expected)


def test_only_a_ref_that_the_list_lacks_is_absent(history, remote):
    url, commits, access = history
    fetcher = remote(access)
    assert fetcher.git(url, {"tag": "v3"}).offered == ("v2.0.0-rc.1", "1.11", "1.10.0", "v1.0.0")
    assert isinstance(fetcher.git(url, {"branch": "1.10.0"}), Absent)
    assert isinstance(fetcher.git(url, {"semver": "3.x"}), Absent)
    for ref in ({"commit": "a" * 40}, {"name": commits["old"][:8]}, {"tag": Unknown("encrypted", "${TAG}")}):
        assert isinstance(fetcher.git(url, ref), Unavailable)
    assert "private or does not exist" in str(fetcher.git(url + "x", {}).reason)


def test_one_commit_is_one_tree(history, remote):
    url, commits, access = history
    fetcher = remote(access)
    assert fetcher.git(url, {"tag": "v1.0.0"}).tree is fetcher.git(url + ".git", {"commit": commits["one"]}).tree


def test_a_branch_stands_still_for_an_analysis_and_a_commit_needs_no_host(hosts, remote):
    web = hosts.web()
    first = web.add_commit("app", {"a": "1"})
    fetcher = remote()
    fetcher.git(first.url, {"branch": "main"})
    second = web.add_commit("app", {"a": "2"})
    assert fetcher.git(first.url, {"name": "HEAD"}).revision == first.revision
    assert remote().git(first.url, {"name": "HEAD"}).revision == second.revision
    web.stop()
    assert remote().git(first.url, {"commit": first.revision}).tree.files["a"].blob.data == b"1"


def test_a_private_commit_is_not_served_from_the_cache_without_the_login(hosts, remote):
    pushed = hosts.web(private=True).add_commit("app", {"a": "1"})
    assert remote(logins=True).git(pushed.url, {"commit": pushed.revision}).needed_credentials
    assert "HTTP 401" in str(remote().git(pushed.url, {"commit": pushed.revision}).reason)


def test_a_repository_that_moved_is_followed(hosts, remote):
    web = hosts.web()
    pushed = web.add_commit("new", {"a": "1"})
    web.routes["/old/info/refs"] = lambda it: it.answer(301, Location="/new/info/refs?service=git-upload-pack")
    assert remote().git(f"{web.url}/old", {"branch": "main"}).revision == pushed.revision


@pytest.mark.parametrize(("home", "is_fetched"), [("org/app.git", True), ("other/app.git", False)])
def test_a_login_follows_a_redirect_within_its_own_path(hosts, remote, home, is_fetched):
    web = hosts.web(private=True)
    web.add_commit(home, {"a": "1"})
    moved = f"/{home}/info/refs?service=git-upload-pack"
    web.routes["/org/app/info/refs"] = lambda it: it.answer(301 if it.headers["Authorization"] else 401, Location=moved)
    answer = remote(hosts.access().with_login(f"{web.url}/org/app", LOGIN)).git(f"{web.url}/org/app", {"name": "HEAD"})
    assert isinstance(answer, Fetched) == is_fetched
    assert {"Authorization" in headers for path, headers in web.requests if home in path} == {is_fetched}


def test_tags_that_differ_only_in_metadata_are_not_guessed_between(hosts, remote):
    web = hosts.web()
    web.add_commit("app", {"a": "1"}, tag="1.0.0+a")
    url = web.add_commit("app", {"a": "2"}, tag="1.0.0+b").url
    assert "equally well" in str(remote().git(url, {"semver": "1.x"}).reason)


@pytest.mark.parametrize("url", ["file://ROOT/app", "ROOT/app", "git://HOST/app", "--help"])
def test_no_other_transport_is_used(hosts, remote, url):
    web = hosts.web()
    web.add_commit("app", {"a": "1"}, "master")
    reason = str(remote().git(url.replace("HOST", web.host).replace("ROOT", str(web.root)), {}).reason)
    assert "not a valid HTTP" in reason


def _commit_of(web, rows):
    tree = web.git("app", "mktree", "--missing", given="".join(f"{row}\n" for row in rows))
    web.git("app", "update-ref", "refs/heads/master", web.git("app", "commit-tree", tree, "-m", "Odd"))
    return tree


def test_links_and_submodules_are_named_and_an_unsafe_path_is_refused(hosts, remote):
    web = hosts.web()
    url = web.add_commit("app", {"a": "1"}).url
    blob = web.git("app", "rev-parse", "main:a")
    _commit_of(web, [f"100644 blob {blob}\ta", f"120000 blob {blob}\tlink", f"160000 commit {'1' * 40}\tmodule"])
    tree = remote().git(url, {}).tree
    assert (set(tree.files), tree.links, tree.unseen) == ({"a"}, {"link"}, {"module"})
    _commit_of(web, [f"100644 blob {blob}\t.."])
    assert "unsafe path" in str(remote().git(url, {}).reason)


def test_a_commit_past_the_limits_is_refused(hosts, remote, monkeypatch):
    monkeypatch.setattr(limits, "FILES", 100)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    web = hosts.web()
    url = web.add_commit("app", {"a": bytes(2 << 20)}).url
    assert "more than 1 MB" in str(remote().git(url, {"branch": "main"}).reason)
    entry = "100644 blob " + web.git("app", "hash-object", "-w", "--stdin", given="x")
    for _ in range(9):
        entry = "040000 tree " + _commit_of(web, [f"{entry}\t{name}" for name in range(10)])
    assert "more than 100 files" in str(remote().git(url, {}).reason)
