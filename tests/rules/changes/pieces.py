"""Manifests that hold data, and the shortest way to ask what the rules of changes say."""

from tests.repos import check, manifest, places

KEPT = "  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}\n"
FORCED = "  annotations: {kustomize.toolkit.fluxcd.io/force: enabled}\n"
ACCOUNT = manifest("ServiceAccount", "web")
RULES = ("deleted-data", "moved-object", "empty-build", "shrunk-claim", "immutable-field")


def claim(name="data", namespace="default", size="10Gi", metadata="", spec=""):
    """With no `metadata`, the size is on line 8 and `spec` on line 9."""
    body = (
        f"{metadata}spec:\n  accessModes: [ReadWriteOnce]\n  resources: {{requests: {{storage: {size}}}}}\n  {spec}\n"
    )
    return manifest("PersistentVolumeClaim", name, namespace, body)


def dangers(base, edits):
    return [each for each in check(base | edits, base).findings if each.rule in RULES]


def said(base, edits):
    return places(dangers(base, edits))


def words(base, edits):
    (finding,) = dangers(base, edits)
    parts = finding.message, finding.label, finding.impact, *finding.notes, finding.help
    return " / ".join(str(each) for each in parts if each)
