import pytest

from tests.schemas.objects import check, crd, manifest, verdicts


def kustomization(**spec):
    usual = {"interval": "10m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "one"}}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec=usual | spec)


def alert(kind):
    spec = {"providerRef": {"name": "one"}, "eventSources": [{"kind": kind, "name": "*"}]}
    return manifest("notification.toolkit.fluxcd.io/v1beta3", "Alert", spec=spec)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, []),
        ({"interval": "1d"}, ["spec.interval INVALID"]),
        ({"interval": "1h\n"}, ["spec.interval INVALID"]),
        ({"dependsOn": None}, ["spec.dependsOn WRONG_TYPE"]),
        ({"force": None}, []),
        ({"dependOn": []}, ["spec.dependOn UNKNOWN_FIELD"]),
        ({"sourceRef": {"kind": "GitRepository"}}, ["spec.sourceRef.name REQUIRED"]),
    ],
)
def test_kustomization(spec, expected):
    assert verdicts(kustomization(**spec)) == expected


def test_an_enum_lists_its_members():
    (misfit,) = check(kustomization(deletionPolicy="Keep"))
    assert misfit.allowed == ("MirrorPrune", "Delete", "WaitForTermination", "Orphan")
    assert str(misfit.detail) == "one of `MirrorPrune`, `Delete`, `WaitForTermination` and `Orphan`"


def test_what_flux_2_9_adds_fits():
    assert (
        verdicts(kustomization(buildMetadata=["originAnnotations"], postBuild={"substituteStrategy": "Always"})) == []
    )
    spec = {"interval": "1m", "url": "https://example.com/a", "provider": "aws"}
    assert verdicts(manifest("source.toolkit.fluxcd.io/v1", "GitRepository", spec=spec)) == []


def test_an_alert_may_watch_the_operators_kinds():
    assert verdicts(alert("FluxInstance")) == []
    assert verdicts(alert("Deployment")) == ["spec.eventSources[0].kind INVALID"]


def test_the_repositorys_definition_is_authoritative():
    fields = {name: {} for name in ("interval", "prune", "sourceRef")}
    older = crd({"type": "object", "properties": fields}, "kustomize.toolkit.fluxcd.io", "Kustomization")
    assert verdicts(kustomization(buildMetadata=[]), older) == ["spec.buildMetadata UNKNOWN_FIELD"]
