import pytest

from tests.schemas.objects import UNKNOWN, check, manifest, pod, verdicts

RBAC = "rbac.authorization.k8s.io/v1"


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"args": None, "env": None, "imagePullPolicy": ""}, []),
        ({"ports": UNKNOWN, "tty": UNKNOWN, "imagePullPolicy": UNKNOWN, "${FIELD}": 1}, []),
        ({"tty": "yes"}, ["tty WRONG_TYPE"]),
        ({"args": "run"}, ["args WRONG_TYPE"]),
        ({"env": [{"name": "A", "value": 1}]}, ["env[0].value WRONG_TYPE"]),
        ({"ports": [{"containerPort": 80.0}]}, []),
        ({"ports": [{"containerPort": 1.5}]}, ["ports[0].containerPort WRONG_TYPE"]),
        ({"ports": [{"containerPort": True}]}, ["ports[0].containerPort WRONG_TYPE"]),
        ({"ports": [{"containerPort": 2**32 + 80}]}, ["ports[0].containerPort INVALID?"]),
        ({"livenessProbe": {"tcpSocket": {"port": "http"}}, "readinessProbe": {"tcpSocket": {"port": 80}}}, []),
        ({"volumeMount": []}, ["volumeMount UNKNOWN_FIELD?"]),
        ({"volumeMounts": [{"name": "data"}]}, ["volumeMounts[0].mountPath REQUIRED"]),
        ({"name": None}, ["name REQUIRED"]),
        ({"livenessProbe": {"httpGet": {"port": 80, "httpHeaders": [{"name": "Accept"}]}}}, []),
        ({"resizePolicy": [{"resourceName": "cpu"}]}, ["resizePolicy[0].restartPolicy REQUIRED?"]),
        ({"imagePullPolicy": "always"}, ["imagePullPolicy INVALID"]),
        ({"imagePullPolicy": "IfNotPresnt"}, ["imagePullPolicy INVALID"]),
        ({"imagePullPolicy": "IfNewer"}, ["imagePullPolicy INVALID"]),
        ({"securityContext": {"procMount": "unmasked"}}, ["securityContext.procMount INVALID?"]),
        ({"env": [{"name": "A"}, {"name": "B"}, {"name": "A"}]}, ["env[2] DUPLICATE"]),
        ({"env": [{"name": UNKNOWN}, {"name": UNKNOWN}], "args": ["-v", "-v"]}, []),
        ({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]}, []),
        ({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "TCP"}]}, ["ports[1] DUPLICATE"]),
        ({"volumeMounts": [{"name": "a", "mountPath": "/a", "bindMountOptions": ["noexec"]}]}, []),
        ({"livenessProbe": {"grpc": {"port": 80, "mode": 1}}}, ["livenessProbe.grpc.mode WRONG_TYPE?"]),
    ],
)
def test_container(container, expected):
    assert verdicts(pod(container)) == [f"spec.containers[0].{one}" for one in expected]


@pytest.mark.parametrize(
    ("quantity", "fits"),
    [(one, True) for one in (1, 0.5, "500m", "2Gi", "1e3", "1.", " 1", "Mi")]
    + [(one, False) for one in ("1GB", "1K", "1 Gi", "1mi", "1.5.1", "", True)],
)
def test_quantity(quantity, fits):
    assert [one.certain for one in check(pod({"resources": {"limits": {"cpu": quantity}}}))] == ([] if fits else [True])


@pytest.mark.parametrize(
    ("text", "fits"), [("aGk=", True), ("aG\nk=\n", True), ("", True), ("aGk", False), ("a-k=", False)]
)
def test_base64(text, fits):
    assert verdicts(manifest("v1", "Secret", data={"key": text})) == ([] if fits else ["data.key INVALID"])


def test_a_number_in_a_secret_may_pass_as_base64():
    secret = manifest("v1", "Secret", data={"a": 5432, "b": 80}, stringData={"c": 5432})
    assert verdicts(secret) == ["data.a WRONG_TYPE?", "data.b WRONG_TYPE", "stringData.c WRONG_TYPE"]


def test_no_value_is_quoted():
    found = check(
        manifest("v1", "Secret", {"finalizers": ["hunter2"] * 2}, data={"a": "hunter2"}, stringData={"b": 86753})
    )
    assert len(found) == 3
    assert "hunter2" not in repr(found)
    assert "86753" not in repr(found)


def test_an_unknown_field_is_dropped_unless_flux_does_not_normalise_the_kind():
    (dropped,) = check(manifest("v1", "ConfigMap", date={}))
    assert (dropped.certain, dropped.flux_says) == (False, "")
    assert "data" in dropped.allowed
    (refused,) = check(manifest(RBAC, "Role", rules=[{"verbs": ["get"], "resource": ["pods"]}]))
    assert (refused.certain, refused.flux_says) == (True, ".rules[0].resource: field not declared in schema")


def test_what_flux_clears_is_not_checked():
    assert verdicts(manifest("v1", "ConfigMap", {"creationTimestamp": 1}, status={"phase": 1})) == []


def test_only_the_objects_own_labels_and_annotations_may_be_numbers():
    metadata = {"labels": {"a": 1}, "annotations": {"b": True}}
    assert verdicts(manifest("v1", "PodTemplate", metadata, template={"metadata": metadata})) == [
        "metadata.labels.a WRONG_TYPE?",
        "metadata.annotations.b WRONG_TYPE?",
        "template.metadata.labels.a WRONG_TYPE",
        "template.metadata.annotations.b WRONG_TYPE",
    ]


def test_a_role_reference_needs_no_group():
    assert verdicts(manifest(RBAC, "RoleBinding", roleRef={"kind": "Role", "name": "one"})) == []


def test_an_object_marked_as_adding_to_a_live_one_may_lack_fields():
    def addition(metadata):
        return manifest("apps/v1", "Deployment", metadata, spec={"template": {}})

    assert verdicts(addition({})) == ["spec.selector REQUIRED"]
    marked = addition({"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "Merge"}})
    assert verdicts(marked) == ["spec.selector REQUIRED?"]


def test_an_enum_member_behind_a_later_feature_gate_is_doubtful():
    assert verdicts(pod(tolerations=[{"key": "a", "operator": "Gt"}])) == ["spec.tolerations[0].operator INVALID?"]


def test_an_empty_enum_is_unset_unless_the_server_refuses_it():
    storage = manifest("storage.k8s.io/v1", "StorageClass", provisioner="a", volumeBindingMode="")
    assert verdicts(storage) == ["volumeBindingMode INVALID"]
    assert verdicts(pod(dnsPolicy="")) == []
