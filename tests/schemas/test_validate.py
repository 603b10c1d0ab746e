import pytest

from bot.core.kube.schemas import stock
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.releases import FLUX, Range, Releases
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.structure import HELM, Sender
from bot.core.kube.validate import ONLY_SERVER_SIDE, inputs_digest, validate
from bot.core.message import msg
from bot.core.source.values import dotted
from tests.schemas.objects import crd, manifest, pod, stating

PLAIN = Sender(decrypts=False, adds_annotations=False)
PLACED = {"namespace": "default"}
SIZED = crd({"type": "object", "properties": {"size": {"type": "integer"}}})


def apis(*crds, releases=None):
    return Apis(Catalog.stock().with_definitions(crds), releases or stating(kubernetes=(1, 34)))


def found(data, sender=PLAIN):
    return [f"{one.source.name} {dotted(one.field)}{'?' * bool(one.doubt)}" for one in validate(data, apis(), sender)]


@pytest.mark.parametrize(
    ("data", "by_flux", "by_helm"),
    [
        (manifest("v1", "ConfigMap", PLACED), [], []),
        (manifest("v1", "ConfigMap"), ["NAMESPACE metadata.namespace"], []),
        (manifest("v1", "ConfigMap", {"name": "a_b"} | PLACED), ["NAME metadata.name"], ["NAME metadata.name"]),
        (manifest("v1", "ConfigMap", {"namespace": "A"}), ["NAME metadata.namespace"], []),
        (manifest("v1", "ConfigMap", PLACED, data={"a": 1}), ["SCHEMA data.a"], ["SCHEMA data.a"]),
        (manifest("v1", "ConfigMap", PLACED, data={"a b": ""}), ["BUILT_IN data.a b"], ["BUILT_IN data.a b"]),
        (manifest("policy/v1beta1", "PodDisruptionBudget", PLACED), ["API apiVersion"], ["API apiVersion"]),
        (manifest("example.com/v1", "Box", {"annotations": {"a": 1}}), ["BUILT_IN metadata.annotations.a"], []),
        (manifest("example.com/v1", "Box", {"labels": {"a": 1}}), ["BUILT_IN metadata.labels.a?"], []),
    ],
)
def test_each_check_runs_for_whom_it_concerns(data, by_flux, by_helm):
    assert (found(data), found(data, HELM)) == (by_flux, by_helm)


def test_flux_drops_an_unknown_field_that_helm_sends():
    data = pod({"imagePolicy": "Always"}) | {"metadata": {"name": "one"} | PLACED}
    (by_flux,), (by_helm,) = validate(data, apis(), PLAIN), validate(data, apis(), HELM)
    assert by_flux.is_dropped
    assert (by_helm.is_dropped, by_helm.doubt) == (False, ONLY_SERVER_SIDE)


def test_the_digest_changes_with_all_that_can_change_a_verdict():
    def digest(server, sender=PLAIN, kind="Widget"):
        return inputs_digest("example.com/v1", kind, server, sender)

    other_type = crd({"type": "object", "properties": {"size": {"type": "string"}}})
    digests = [
        digest(apis()),
        digest(apis(SIZED)),
        digest(apis(other_type)),
        digest(apis(crd({"type": "object", "properties": {"size": {"type": "integer"}}}, scope="Cluster"))),
        digest(apis(SIZED), HELM),
        digest(apis(SIZED, releases=stating(kubernetes=(1, 24)))),
        digest(apis(SIZED), kind="Widgte"),
    ]
    assert len(set(digests)) == len(digests)


def test_the_digest_ignores_other_kinds_and_evidence_and_reads_no_schema(monkeypatch):
    def digest(evidence, *crds):
        releases = Releases(Range.exactly(FLUX, (2, 8), msg("{}", evidence)))
        return inputs_digest("apps/v1", "Deployment", apis(*crds, releases=releases), PLAIN)

    monkeypatch.delattr(stock, "kind_shape")
    assert digest("one.yaml") == digest("other.yaml", SIZED)
