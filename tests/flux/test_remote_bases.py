"""Remote bases and files, which preflux fetches and kustomize reads as local ones."""

import os
import subprocess

import pytest

from bot.core.flux.build.remote_entry import Form, parse_remote
from bot.core.remote.remote import Remote
from bot.core.tools.programs import KUSTOMIZE, executable
from tests.repos import check, cluster, found, manifest, places, rendered

GOOD, BAD = manifest("ServiceAccount", "robot"), manifest("ServiceAccount", "robot", None)
WARNING = "warning remote-base apps/kustomization.yaml:2"


def listing(entry, more=""):
    return cluster() | {"apps/kustomization.yaml": f"resources:\n  - {entry}\n{more}"}


def base(web, files, name="vendor/app"):
    files = {"config/kustomization.yaml": "resources: [a.yaml]\n"} | files
    return web.add_commit(name, files, tag="v1.0.0").url + "//config?ref=v1.0.0"


def test_a_base_is_built_with_what_it_fetches_in_turn_and_with_the_overlay(hosts):
    web = hosts.web()
    inner, file = base(web, {"config/a.yaml": BAD}, "vendor/inner"), web.add_file("c.yaml", manifest("ConfigMap", "c"))
    outer = base(web, {"config/kustomization.yaml": f"resources: [{inner!r}, {file!r}]\n"})

    objects = rendered(listing(outer, "namespace: kube-system\n"), access=hosts.access())

    assert {objects[name]["metadata"]["namespace"] for name in ("ServiceAccount/robot", "ConfigMap/c")} == {
        "kube-system"
    }
    assert set(found(listing(outer), access=hosts.access())) == {
        "error missing-namespace apps/kustomization.yaml:2",
        WARNING,
    }


def test_a_remote_file_serves_a_patch_and_a_generator(hosts):
    web = hosts.web()
    patch, text = web.add_file("p.yaml", GOOD + "secrets: [{name: s}]\n"), web.add_file("x/app.ini", "a=1")
    more = f"patches: [{{path: {patch!r}}}]\nconfigMapGenerator: [{{name: c, namespace: default, files: [{text!r}]}}]\n"

    objects = rendered(listing("a.yaml", more) | {"apps/a.yaml": GOOD}, access=hosts.access())

    assert objects["ServiceAccount/robot"]["secrets"] == [{"name": "s"}]
    assert [each["data"] for each in objects.values() if each["kind"] == "ConfigMap"] == [{"app.ini": "a=1"}]


@pytest.mark.parametrize(
    "entry", ["../../../apps/own.yaml", "../../../apps", "../..", "/etc/hostname", "../above.yaml"]
)
def test_a_base_reaches_neither_out_of_its_repository_nor_for_a_file_above_itself(hosts, entry):
    url = base(hosts.web(), {"config/kustomization.yaml": f"resources: [{entry}]\n", "above.yaml": GOOD})
    report = check(listing(url) | {"apps/own.yaml": GOOD}, access=hosts.access())

    assert places(report.findings) == ["error missing-file apps/kustomization.yaml:2", WARNING]
    assert "may not reach" in str(report.findings[0].message)


def test_kustomize_itself_reads_no_file_above_a_base_under_the_controllers_restrictor(hosts, tmp_path):
    url = base(hosts.web(), {"config/kustomization.yaml": "resources: [../above.yaml]\n", "above.yaml": GOOD})
    (tmp_path / "kustomization.yaml").write_text(f"resources: [{url!r}]\n")
    command = [executable(KUSTOMIZE), "build", "--load-restrictor=LoadRestrictionsNone", tmp_path]

    run = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)

    assert "above.yaml' is not in or below" in run.stderr


def test_a_base_may_enter_a_directory_beside_it(hosts):
    files = {"config/kustomization.yaml": "resources: [../b]\n", "b/kustomization.yaml": "resources: [a.yaml]\n"}

    assert found(listing(base(hosts.web(), files | {"b/a.yaml": GOOD})), access=hosts.access()) == [WARNING]


def test_bases_that_name_each_other_are_a_cycle(hosts):
    web = hosts.web()
    url = base(web, {"config/kustomization.yaml": f"resources: ['{web.url}/vendor/app//config?ref=v1.0.0']\n"})

    assert "error build-failed apps/kustomization.yaml:2" in found(listing(url), access=hosts.access())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("v1.0.0", "v9.0.0", ["error remote-base apps/kustomization.yaml:2"]),
        ("//config", "//absent", ["error missing-file apps/kustomization.yaml:2", WARNING]),
        ("//config", "//../../apps", ["error missing-file apps/kustomization.yaml:2"]),
        ("?ref=v1.0.0", "", [WARNING]),
    ],
)
def test_an_absent_ref_or_directory_is_an_error(hosts, old, new, expected):
    url = base(hosts.web(), {"config/a.yaml": GOOD})

    assert found(listing(url.replace(old, new)), access=hosts.access()) == expected


def test_a_base_that_needs_credentials_is_warned_of_and_is_unchecked_without_them(hosts):
    files = listing(base(hosts.web(private=True), {"config/a.yaml": GOOD}))
    with_login, without = (check(files, access=hosts.access(logins)) for logins in (True, False))

    assert places(with_login.findings) == places(without.findings) == [WARNING]
    assert "needs credentials" in str(with_login.findings[0].message)
    assert ["was not fetched: " in str(each.reason) for each in without.unchecked] == [True]


def test_a_base_over_ssh_needs_a_key_even_if_it_is_public(hosts, monkeypatch):
    url, git = base(hosts.web(), {"config/a.yaml": GOOD}).partition("//config")[0], Remote.git
    monkeypatch.setattr(Remote, "git", lambda remote, _, ref: git(remote, url, ref))

    [finding] = check(listing("git@localhost:vendor/app//config"), access=hosts.access()).findings

    assert "needs credentials" in str(finding.message)


def test_a_page_in_the_place_of_a_manifest_or_a_file_not_found_is_unchecked(hosts):
    web = hosts.web()
    for url in (web.add_file("login.yaml", "<html>Sign in</html>"), f"{web.url}/absent.yaml"):
        report = check(listing(url), access=hosts.access())

        assert places(report.findings) == [WARNING]
        assert [each.path for each in report.unchecked] == ["apps/kustomization.yaml"]


def test_a_branch_of_this_repository_is_not_judged_by_its_state_before_the_merge(hosts):
    url = base(hosts.web(), {"config/a.yaml": BAD}).replace("v1.0.0", "main")

    assert found(listing(url), access=hosts.access(), repository_urls=[url.partition("//config")[0]]) == [WARNING]


def test_a_page_in_the_place_of_a_patch_is_unchecked(hosts):
    url = hosts.web().add_file("patch.yaml", "\n<!DOCTYPE html>\n<p>Sign in: user: </p>")
    report = check(listing("a.yaml", f"patches: [{{path: {url!r}}}]\n") | {"apps/a.yaml": GOOD}, access=hosts.access())

    assert [each.severity for each in report.findings] == ["warning"]
    assert "web page" in str(report.unchecked[0].reason)


def test_a_login_or_token_in_an_entry_is_not_quoted_and_the_controller_has_it(hosts):
    url = base(hosts.web(private=True), {"config/a.yaml": GOOD}).replace("://", "://me:hidden@") + "&job_token=hidden"

    for logins in (True, False):
        report = check(listing(url), access=hosts.access(logins))
        assert "again on every run" in str(report.findings[0].message)
        assert "hidden" not in repr([report.findings[0].message, report.unchecked])


@pytest.mark.parametrize(
    ("entry", "form"),
    [
        ("https://example.com/api/v4/projects/1/repository/files/a.yaml/raw?ref=main", Form.FILE),
        ("https://example.com/install?version=1.2", Form.FILE),
        ("https://example.com/app.git?ref=v1", Form.GIT),
        ("https://example.com/team/app?ref=v1", Form.GIT),
    ],
)
def test_a_download_with_a_version_is_no_remote_base(entry, form):
    assert parse_remote(entry).form is form
