"""Where Flux refuses a form, or reads only a part of it, the finding names the cause."""

import pytest

from tests.repos import check, cluster, fixed, found, manifest, places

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
@pytest.mark.parametrize("encoding", ["latin-1"])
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
