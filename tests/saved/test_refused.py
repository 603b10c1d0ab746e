"""Where Flux refuses a form, or reads only a part of it, the finding names the cause."""

import pytest

from bot.core.rules.registry import DOCS
from tests.repos import check, cluster, fixed, found, manifest, places
from tests.rules.test_examples import MARK, example
from tests.saved.forms import FORMS

ONE = manifest("ConfigMap", "one")
TWO = ONE + "---\n# Next.\n" + manifest("ConfigMap", "two")
LISTING = "resources:\n  - a.yaml\n"


def only_finding(files):
    [finding] = check(cluster() | files).findings
    return finding


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (TWO.encode("utf-16"), 8, "UTF-16"),
        (("\ufeff---\n" + TWO).replace("\n", "\r\n").encode("utf-16-be"), 9, "UTF-16"),
        (TWO.replace("\n", "\r").encode(), 1, "carriage return"),
    ],
)
def test_documents_that_kustomize_skips_are_a_warning(data, line, cause):
    report = check(cluster() | {"apps/a.yaml": data})
    assert places(report.findings) == [f"warning skipped-document apps/a.yaml:{line}"]
    assert cause in str(report.findings[0].message)
    assert report.stats.objects == check(cluster() | {"apps/a.yaml": ONE}).stats.objects


@pytest.mark.parametrize("save", [lambda text: text.encode("utf-16"), lambda text: text.replace("\n", "\r").encode()])
def test_empty_documents_around_the_only_one_are_no_loss(save):
    files = {"apps/a.yaml": f"# One.\n---\n{ONE}---\n# None.\n---\n", "apps/kustomization.yaml": f"---\n{LISTING}---\n"}
    assert found(cluster() | {path: save(text) for path, text in files.items()}) == []


@pytest.mark.parametrize("name", ["apps/a.yaml", "apps/kustomization.yaml", ".preflux.yaml"])
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-16-be", "utf-32"])
def test_an_encoding_that_flux_refuses_is_named(name, encoding):
    files = {"apps/a.yaml": ONE, "apps/kustomization.yaml": LISTING, ".preflux.yaml": "advisory: false\n"}
    finding = only_finding(files | {name: f"# Zoë's\n{files[name]}".encode(encoding)})
    assert (finding.severity, finding.path, finding.line) == ("error", name, 1)
    assert "not UTF-8" in str(finding.message)


def test_a_tab_on_an_empty_line_is_named_and_removed():
    files = {"apps/a.yaml": ONE.replace("metadata", "\t\nmetadata")}
    assert (only_finding(files).line, "tab" in str(only_finding(files).label)) == (3, True)
    assert fixed(cluster() | files, unsafe=False) == {"apps/a.yaml": ONE.replace("metadata", "\nmetadata")}


def test_a_tab_in_the_settings_is_named():
    finding = only_finding({"apps/a.yaml": ONE, ".preflux.yaml": "rules:\n\tmissing-namespace: warning\n"})
    assert (finding.path, finding.line, "a tab" in str(finding.message)) == (".preflux.yaml", 2, True)


def test_the_mark_of_a_file_that_was_joined_on_is_named_and_removed():
    files = {"apps/a.yaml": TWO.replace("---", "\ufeff---")}
    assert (only_finding(files).line, "byte order mark" in str(only_finding(files).message)) == (6, True)
    assert fixed(cluster() | files) == {"apps/a.yaml": TWO}


def test_a_skipped_document_is_not_blamed_for_a_failed_build():
    files = {"apps/a.yaml": (ONE + "---\nkind: [\n").encode("utf-16"), "apps/b.yaml": "kind: [\n"}
    assert set(found(cluster() | files)) == {
        "warning skipped-document apps/a.yaml:7",
        "error yaml-syntax apps/b.yaml:1",
    }


@pytest.mark.parametrize(
    "data",
    [
        manifest("Secret", "a", None, "stringData:\n  password: hunter2\n").replace("\n", "\r").encode(),
        "{apiVersion: v1, kind: Secret, stringData: {password: hunter2}}".encode("utf-16-le"),
        "{apiVersion: v1, kind: Secret, stringData: {password: hunter2}}".encode("utf-32"),
    ],
    ids=["cr", "utf-16-le", "utf-32"],
)
def test_a_secret_stays_hidden_however_it_is_saved(data):
    assert "hunter2" not in repr(only_finding({"apps/a.yaml": data})).replace("\\x00", "")


CHART = example(MARK.sub("", DOCS["chart-failed"]), "Bad", {})
TEMPLATE = "charts/web/templates/settings.yaml"


@pytest.mark.parametrize("form", ["crlf", "bom", "four-spaces"])
def test_a_chart_and_its_values_fail_alike_in_every_form(form):
    files = CHART | {"charts/web/values.yaml": "image:\n  name: nginx\n"}
    template = {TEMPLATE: None, "charts/web/templates/my séttings (1).yaml": files.pop(TEMPLATE)}
    files = {path: FORMS[form](text) for path, text in files.items()}
    assert found(cluster() | files | template) == ["error chart-failed apps/web.yaml:11"]


@pytest.mark.parametrize("name", [TEMPLATE, "charts/web/values.yaml"])
def test_a_file_in_utf_16_that_helm_refuses_is_named(name):
    finding = only_finding(CHART | {name: CHART.get(name, "image: {}\n").encode("utf-16")})
    assert (finding.path, "UTF-16" in str(finding.help)) == (name, True)
