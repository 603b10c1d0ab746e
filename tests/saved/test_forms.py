"""A file as people save it gets the verdict, the line and the fix that a clean one gets."""

import subprocess
from functools import cache

import pytest

from bot.core.commands.fix import repair
from bot.github.plan.review import suggestions_for
from bot.github.state.diff import Diff
from tests.repos import check, cluster, deployment, fixed, found, manifest, places, tree
from tests.saved.forms import FORMS

APPS = "my äpps"
KUSTOMIZATION = """\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - web (new).yaml
  - 账户.yaml
  - settings.yaml
images:
  - name: example.com/main
    newTag: "2"
"""
GOOD = cluster(path=f"./{APPS}") | {
    ".preflux.yaml": "rules:\n  missing-namespace: warning\nentries:\n  - clusters/prod\n",
    f"{APPS}/kustomization.yaml": KUSTOMIZATION,
    f"{APPS}/web (new).yaml": deployment(container='env:\n  - name: DEBUG\n    value: "true"'),
    f"{APPS}/账户.yaml": manifest("ServiceAccount", "web"),
    f"{APPS}/settings.yaml": manifest("ConfigMap", "settings", body="data:\n  greeting: héllo\n  mode: quiet\n"),
}


def broken(*slips):
    files = dict(GOOD)
    for name, right, wrong in slips:
        assert right in files[f"{APPS}/{name}"]
        files[f"{APPS}/{name}"] = files[f"{APPS}/{name}"].replace(right, wrong)
    return files


BAD = broken(
    ("web (new).yaml", '"true"', "true"),
    ("账户.yaml", "  namespace: default\n", ""),
    ("settings.yaml", "  mode", "   mode"),
)
FAULTS = {
    f"error invalid-field {APPS}/web (new).yaml:18",
    f"warning missing-namespace {APPS}/账户.yaml:4",
    f"error yaml-syntax {APPS}/settings.yaml:8",
}
each_form = pytest.mark.parametrize("form", FORMS)


def saved(files, form):
    """The file that Flux itself writes stays as it is."""
    return {path: text.encode() if "gotk" in path else FORMS[form](text) for path, text in files.items()}


@cache
def report_on(form):
    return check(saved(BAD, form))


def assert_mended(data, path, form):
    wanted = saved(GOOD, form)[path]
    if "账户" in path and form in ("mixed-endings", "trailing-blanks"):  # a new line takes only the ending above it
        before = saved(BAD, form)[path]
        wanted = before + b"  namespace: default" + before[len(before.rstrip(b"\r\n")) :]
    assert data == wanted


@each_form
def test_the_verdict_and_the_lines_are_the_same(form):
    assert set(places(report_on(form).findings)) == FAULTS


@each_form
def test_fixes_keep_every_other_byte(form):
    after = repair(tree(saved(BAD, form)), unsafe=True).tree
    for path, file in after.files.items():
        assert_mended(file.blob.data, path, form)


@each_form
def test_a_slip_in_a_kustomization_is_mended_at_its_own_line(form):
    result = repair(tree(saved(broken(("kustomization.yaml", "  newTag", "   newTag")), form)), unsafe=True)
    assert places(result.fixed) == [f"error yaml-syntax {APPS}/kustomization.yaml:9"]
    assert result.tree.changed_since(tree(saved(GOOD, form))) == []


@each_form
def test_saving_a_file_anew_brings_no_fault_and_changes_no_object(form):
    report = check(saved(BAD, form), BAD)
    assert (report.findings, report.changes.objects) == ((), ())


@pytest.mark.parametrize("form", [form for form in FORMS if "utf-16" not in form])  # to Git, UTF-16 is not text
@pytest.mark.parametrize("program", [["git", "apply"], ["patch", "--binary", "--batch", "-p1"]], ids=["git", "patch"])
def test_the_patch_of_each_fix_applies(form, program, tmp_path):
    (tmp_path / APPS).mkdir()
    for finding in report_on(form).findings:
        (tmp_path / finding.path).write_bytes(saved(BAD, form)[finding.path])
        subprocess.run(program, input=finding.fix.patch.encode(), cwd=tmp_path, capture_output=True, check=True)
        assert_mended((tmp_path / finding.path).read_bytes(), finding.path, form)


@each_form
def test_a_suggestion_holds_no_carriage_return_and_no_mark(form):
    blocks = [each.block for finding in report_on(form).findings for each in suggestions_for(finding.fix, Diff())]
    assert len(blocks) == len(FAULTS)
    assert not set("".join(blocks)) & {"\r", "\ufeff"}


def test_an_old_conflict_stays_old_when_an_editor_trims_its_lines():
    conflict = manifest("ConfigMap", "a", body="data:\n<<<<<<< HEAD\n  a: b\n=======\n  a: c\n>>>>>>> main\n")
    assert (
        found(cluster() | {"apps/a.yaml": conflict}, cluster() | {"apps/a.yaml": FORMS["trailing-blanks"](conflict)})
        == []
    )


def test_a_new_block_is_indented_as_its_file_is():
    files = cluster(spec="postBuild:\n  substitute:\n    zone: east") | {
        "apps/a.yaml": manifest("ConfigMap", "a", body="data:\n  zone: ${zone}\n"),
        "more/b.yaml": manifest("ConfigMap", "b", body="data:\n  zone: ${zone}\n"),
        "clusters/prod/more.yaml": FORMS["four-spaces"](cluster(path="./more")["clusters/prod/apps.yaml"]).replace(
            b"name: apps", b"name: more"
        ),
    }
    assert fixed(files)["clusters/prod/more.yaml"].endswith(
        "    postBuild:\n        substitute:\n            zone: east\n"
    )
