"""A finding that a deletion causes shows the deleted lines, and its advice names the object to protect."""

import pytest

from tests.repos import SYNC, check, cluster, flux_kustomization, manifest
from tests.rules.changes.pieces import ACCOUNT, claim, dangers

ENTRIES = "resources:\n  - account.yaml\n  - data.yaml\n"
SCANNED = cluster() | {"apps/account.yaml": ACCOUNT, "apps/data.yaml": claim()}
LISTED = SCANNED | {"apps/kustomization.yaml": ENTRIES}
SYNC_FILE = "clusters/prod/flux-system/gotk-sync.yaml"


def only(base, edits, rule="deleted-data"):
    (finding,) = (each for each in check(base | edits, base).findings if each.rule == rule)
    return finding


@pytest.mark.parametrize("entries", ["  - account.yaml\n", "  - account.yaml\n  - other.yaml\n"])
def test_a_removed_entry_is_shown_also_if_another_takes_its_line(entries):
    edits = {"apps/kustomization.yaml": f"resources:\n{entries}", "apps/other.yaml": manifest("ConfigMap", "other")}
    deletion = only(LISTED, edits).deletion
    assert (deletion.path, deletion.line, deletion.lines) == ("apps/kustomization.yaml", 3, ("  - data.yaml",))
    assert not deletion.is_whole_file


def test_a_deleted_file_is_shown_and_not_the_path_that_built_it():
    deletion = only(SCANNED, {"apps/data.yaml": None}).deletion
    assert (deletion.path, deletion.line, deletion.is_whole_file) == ("apps/data.yaml", 1, True)
    assert "  name: data" in deletion.lines


def test_a_removed_document_is_shown_without_its_neighbours():
    last = manifest("ConfigMap", "last")
    base = cluster() | {"apps/all.yaml": "---\n".join([ACCOUNT, claim(), last])}
    lines = only(base, {"apps/all.yaml": "---\n".join([ACCOUNT, last])}).deletion.lines
    assert {"kind: PersistentVolumeClaim", "  name: data"} <= set(lines)
    assert not {"---", "  name: web", "  name: last"} & set(lines)


@pytest.mark.parametrize(
    ("edits", "line"),
    [
        ({"apps/kustomization.yaml": ENTRIES.replace("  - data", "  # - data")}, 3),
        ({"apps/data.yaml": claim("uploads")}, 4),
    ],
    ids=["commented out", "renamed"],
)
def test_a_line_that_is_itself_the_cause_is_marked(edits, line):
    finding = only(LISTED, edits)
    assert (finding.deletion, finding.line) == (None, line)


def test_a_removed_component_of_a_flux_kustomization():
    files = {"apps/account.yaml": ACCOUNT, "store/data.yaml": claim()}
    files["store/kustomization.yaml"] = (
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [data.yaml]\n"
    )
    base = cluster(spec="components:\n  - ../store") | files
    assert only(base, cluster()).deletion.lines == ("  components:", "    - ../store")


def test_a_removed_immutable_field():
    base = cluster() | {"apps/data.yaml": claim(spec="volumeMode: Block\n  storageClassName: fast")}
    finding = only(base, {"apps/data.yaml": claim(spec="storageClassName: fast")}, "immutable-field")
    assert finding.deletion.lines == ("  volumeMode: Block",)


def test_a_removed_field_that_strict_settings_cannot_check():
    queue = manifest("Queue", "orders", body="spec:\n  size: 1\n", api_version="example.com/v1")
    base = cluster() | {".preflux.yaml": "strict: true\n", "apps/queue.yaml": queue + "  durable: true\n"}
    assert only(base, {"apps/queue.yaml": queue}, "unchecked-change").deletion.lines == ("  durable: true",)


def test_a_removed_source_of_the_cluster():
    kept = SYNC.replace("CLUSTER", "prod").partition("---\n")[2]
    assert "kind: GitRepository" in only(SCANNED, {SYNC_FILE: kept}, "lost-cluster").deletion.lines


def test_a_removed_variable_of_a_secret_is_shown_without_its_value():
    secret = manifest("Secret", "vars", "flux-system", "stringData:\n  ZONE: north\n")
    base = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}") | {
        "clusters/prod/vars.yaml": secret + "  TOKEN: hunter2-x9Lq\n",
        "apps/settings.yaml": manifest("ConfigMap", "settings", body="data:\n  token: a-${TOKEN}\n"),
    }
    finding = only(base, {"clusters/prod/vars.yaml": secret}, "unset-variable")
    assert finding.deletion.lines == ("  TOKEN: ***",)
    assert "hunter2" not in repr(finding)


def test_a_deleted_secret_is_shown_without_its_value():
    base = cluster() | {"apps/README.md": "", "apps/s.yaml": manifest("Secret", "s", body="stringData:\n  pin: abc\n")}
    assert only(base, {"apps/s.yaml": None}, "empty-build").deletion.lines[-1] == "  pin: ***"


def test_the_advice_names_each_object_with_its_file_and_the_order_of_merging():
    base = SCANNED | {"apps/logs.yaml": claim("logs")}
    (finding,) = dangers(base, {"apps/data.yaml": None, "apps/logs.yaml": None})
    assert str(finding.help) == (
        "to keep the data, first merge a separate pull request that adds the annotation"
        " `kustomize.toolkit.fluxcd.io/prune: disabled` to PersistentVolumeClaim `data` in `apps/data.yaml` and"
        " PersistentVolumeClaim `logs` in `apps/logs.yaml`; merge this one once Flux has applied that"
    )


def test_the_advice_for_a_removed_flux_kustomization_names_that_and_not_its_objects():
    base = SCANNED | {"clusters/prod/db.yaml": flux_kustomization("db", "./db"), "db/data.yaml": claim("db")}
    advice = str(only(base, {"clusters/prod/db.yaml": None}).help)
    assert "sets `spec.prune: false` on Kustomization `db` in `clusters/prod/db.yaml`" in advice
