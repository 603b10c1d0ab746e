"""LimitRanges, ResourceQuotas, classes, and a Pod beside its ServiceAccount."""

import pytest

from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest

RANGE, QUOTA = "outside-limit-range", "exceeded-quota"
CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}"
ONE_CPU = "{requests: {cpu: 1}}"


def web(resources="{}", pod="", replicas=None, name="web"):
    """The resources are on line 16, and the replicas on the last line."""
    text = deployment(name, container=f"resources: {resources}", pod=pod)
    return cluster() | {f"apps/{name}.yaml": text + (f"  replicas: {replicas}\n" if replicas is not None else "")}


def limits(item, name="limits"):
    return {f"apps/{name}.yaml": manifest("LimitRange", name, body=f"spec:\n  limits: [{{{item}}}]\n")}


def quota(hard, more=""):
    return {"apps/quota.yaml": manifest("ResourceQuota", "team", body=f"spec:\n  hard: {{{hard}}}\n  {more}\n")}


def init(resources, more=""):
    return f"initContainers: [{{name: first, image: 'example.com/first:1', resources: {resources}, {more}}}]"


@pytest.mark.parametrize(
    ("item", "refused", "allowed"),
    [
        ("type: Container, max: {cpu: 1}", "{limits: {cpu: 1001m}}", "{}"),
        ("type: Container, max: {cpu: 1}", "{requests: {cpu: 2}}", ONE_CPU),
        ("type: Container, min: {memory: 64Mi}", "{requests: {memory: 64M}}", "{limits: {memory: 64Mi}}"),
        (
            "type: Container, maxLimitRequestRatio: {cpu: 2}",
            "{requests: {cpu: 1}, limits: {cpu: 3}}",
            "{limits: {cpu: 3}}",
        ),
        ("type: Pod, max: {cpu: 1}", ONE_CPU, "{limits: {cpu: 1}}"),
    ],
)
def test_bounds_hold_after_the_defaults(item, refused, allowed):
    assert found(web(refused) | limits(item)) == [f"error {RANGE} apps/web.yaml:16"]
    assert found(web(allowed) | limits(item)) == []


def test_a_sidecar_adds_to_the_pod_and_an_init_container_does_not():
    hard = quota("requests.cpu: 1500m")

    assert found(web(ONE_CPU, init(ONE_CPU)) | hard) == []
    assert found(web(ONE_CPU, init(ONE_CPU, "restartPolicy: Always")) | hard) == [f"error {QUOTA} apps/web.yaml:16"]


@pytest.mark.parametrize(
    ("label", "level"), [("team", "error"), ("sidecar.istio.io/inject", "warning"), ("kuma.io/mesh", "warning")]
)
def test_an_injected_sidecar_may_bring_a_pod_up_to_its_minimum(label, level):
    files = web(ONE_CPU) | limits("type: Pod, min: {cpu: 2}")
    start, _, end = files["apps/web.yaml"].rpartition("{app: web}")
    files["apps/web.yaml"] = f"{start}{{app: web, {label}: enabled}}{end}"

    assert [each.split()[:2] for each in found(files)] == [[level, RANGE]]


def test_defaults_that_disagree_prove_nothing():
    both = limits("type: Container, default: {cpu: 4}", "a") | limits("type: Container, default: {cpu: 1}", "b")

    assert not any(each.startswith("error") for each in found(web("{requests: {cpu: 2}}") | both))


def test_claims_count_also_those_of_a_stateful_set():
    text = deployment("db").replace("Deployment", "StatefulSet") + "  serviceName: db\n"
    files = {
        "apps/claim.yaml": manifest("PersistentVolumeClaim", "data", body=CLAIM),
        "apps/db.yaml": f"{text}  volumeClaimTemplates: [{{metadata: {{name: data}}, {CLAIM}}}]\n",
    }

    for rule, bound in (
        (RANGE, limits("type: PersistentVolumeClaim, max: {storage: 10Gi}")),
        (
            QUOTA,
            quota("requests.storage: 10Gi"),
        ),
    ):
        assert found(cluster() | files | bound) == [f"error {rule} apps/claim.yaml:6", f"error {rule} apps/db.yaml:17"]


def test_a_tighter_bound_is_one_finding_there():
    both = web("{limits: {cpu: 2}}") | web("{limits: {cpu: 3}}", name="db")
    head, base = (both | limits(f"type: Container, max: {{cpu: {most}}}") for most in (1, 4))

    assert found(head, base) == [f"error {RANGE} apps/limits.yaml:7"]


@pytest.mark.parametrize(
    "files",
    [
        web("{limits: {cpu: 1}}") | quota("requests.cpu: 8"),
        web() | quota("requests.cpu: 8") | limits("type: Container, defaultRequest: {cpu: 1}"),
        web() | quota("requests.ephemeral-storage: 1Gi"),
        web() | quota("requests.cpu: 8", "scopes: [NotBestEffort]"),
        web() | quota("pods: 0", "scopes: [Terminating]"),
        web() | quota("pods: 0", "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists}]}"),
        web(pod=f"resources: {ONE_CPU}") | quota("requests.cpu: 8"),
        web(ONE_CPU, replicas=3) | quota("cpu: 3"),
    ],
)
def test_what_a_quota_admits_is_quiet(files):
    assert found(files) == []


def test_a_limit_range_that_a_policy_may_make_leaves_a_warning():
    rule = "{name: a, match: {any: [{resources: {kinds: [Namespace]}}]}, generate: {kind: LimitRange, name: a}}"
    policy = {"apps/policy.yaml": manifest("ClusterPolicy", "a", None, f"spec: {{rules: [{rule}]}}", "kyverno.io/v1")}

    assert f"warning {QUOTA} apps/web.yaml:16" in found(web() | quota("limits.cpu: 8") | policy)


def test_a_count_of_zero_refuses_a_new_object_and_spares_one_that_exists():
    body = "spec:\n  type: LoadBalancer\n  ports: [{port: 80}]\n"
    service, none = {"apps/service.yaml": manifest("Service", "web", body=body)}, quota("services.loadbalancers: 0")

    assert found(web() | service | none, web() | none) == [f"error {QUOTA} apps/service.yaml:7"]
    assert found(web() | service | none, web() | service) == [f"warning {QUOTA} apps/quota.yaml:7"]


def test_the_sum_is_reported_at_what_grew_or_else_at_the_quota():
    def files(replicas):
        return web(ONE_CPU, replicas=replicas) | web(ONE_CPU, name="db") | quota("requests.cpu: 3")

    assert found(files(3)) == [f"error {QUOTA} apps/quota.yaml:7"]
    assert found(files(3), files(2)) == [f"error {QUOTA} apps/web.yaml:17"]


def test_the_sum_takes_an_autoscalers_minimum():
    def scaler(least):
        target = "{apiVersion: apps/v1, kind: Deployment, name: web}"
        body = f"spec: {{scaleTargetRef: {target}, minReplicas: {least}, maxReplicas: 9}}"
        return {"apps/scaler.yaml": manifest("HorizontalPodAutoscaler", "web", body=body, api_version="autoscaling/v2")}

    assert found(web() | quota("pods: 2") | scaler(2)) == []
    assert found(web() | quota("pods: 2") | scaler(3)) == [f"error {QUOTA} apps/quota.yaml:7"]


def test_a_pods_own_amounts_must_cover_its_containers():
    files = web("{requests: {cpu: 2}}", f"resources: {ONE_CPU}") | {".preflux.yaml": "versions: {kubernetes: '1.34'}"}

    assert [each.split()[::2] for each in found(files)] == [["error", "apps/web.yaml:17"]]


def test_a_pod_blocks_its_account_unless_that_comes_first():
    spec = "spec:\n  serviceAccountName: tools\n  containers: [{name: a, image: 'example.com/a:1'}]\n"
    pod, account = {"apps/pod.yaml": manifest("Pod", "a", body=spec)}, manifest("ServiceAccount", "tools")

    def apart(spec):
        return {"other/account.yaml": account, "clusters/prod/other.yaml": flux_kustomization("other", "./other", spec)}

    assert found(web() | pod | {"apps/account.yaml": account}) == ["warning blocked-pod apps/pod.yaml:7"]
    assert found(web() | pod | apart("dependsOn: [{name: apps}]"), web()) == ["error blocked-pod apps/pod.yaml:7"]
    assert found(web() | pod | apart("")) == []


def test_a_pod_may_state_only_what_its_class_gives():
    def priority_class(name):
        body = "value: 10\nglobalDefault: true\n"
        return {f"apps/{name}.yaml": manifest("PriorityClass", name, None, body, "scheduling.k8s.io/v1")}

    assert found(web(pod="priority: 10") | priority_class("a")) == []
    assert found(web(pod="priority: 20") | priority_class("a")) == ["error class-mismatch apps/web.yaml:17"]
    assert found(web(pod="priority: 20")) == ["warning class-mismatch apps/web.yaml:17"]
    assert found(web(pod="overhead: {cpu: 1}")) == ["error class-mismatch apps/web.yaml:17"]
    assert found(web() | priority_class("a") | priority_class("b")) == ["error class-mismatch apps/b.yaml:6"]


def test_a_pods_overhead_must_be_that_of_its_class():
    body = "handler: kata\noverhead: {podFixed: {cpu: 500m}}\n"
    kata = {"apps/kata.yaml": manifest("RuntimeClass", "kata", None, body, "node.k8s.io/v1")}

    assert found(web(pod="overhead: {cpu: 0.5}\nruntimeClassName: kata") | kata) == []
    assert found(web(pod="overhead: {cpu: 1}\nruntimeClassName: kata") | kata) == [
        "error class-mismatch apps/web.yaml:17"
    ]


def test_an_account_that_a_running_pod_has_may_be_taken_into_git():
    spec = "spec:\n  serviceAccountName: tools\n  containers: [{name: a, image: 'example.com/a:1'}]\n"
    base = web() | {"apps/pod.yaml": manifest("Pod", "a", body=spec)}
    head = base | {"apps/account.yaml": manifest("ServiceAccount", "tools")}

    assert found(head, base) == ["warning blocked-pod apps/pod.yaml:7"]


def test_a_claim_that_a_stateful_set_takes_over_counts_once():
    text = deployment("db").replace("Deployment", "StatefulSet") + "  serviceName: db\n"
    text += f"  volumeClaimTemplates: [{{metadata: {{name: data}}, {CLAIM}}}]\n"

    def files(name):
        claim = manifest("PersistentVolumeClaim", name, body=CLAIM)
        return cluster() | {"apps/db.yaml": text, "apps/claim.yaml": claim} | quota("requests.storage: 30Gi")

    assert found(files("data-db-0")) == []
    assert found(files("other")) == [f"error {QUOTA} apps/quota.yaml:7"]


def test_what_a_variable_hides_of_a_range_or_a_quota_proves_nothing():
    outside = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")
    hidden_default = web() | quota("cpu: 1") | limits("type: Container, default: '${DEFAULTS}'")
    report = check(web(ONE_CPU) | quota("cpu: '${CPU}'") | outside)

    assert found(hidden_default | outside) == [f"warning {QUOTA} apps/web.yaml:16"]
    assert not report.findings
    assert any("`team` was checked only in part" in str(each.reason) for each in report.unchecked)


def test_an_invalid_range_refuses_no_pod():
    assert found(web() | limits("type: Container, default: {cpu: 2}, max: {cpu: 1}")) == [
        "error refused-value apps/limits.yaml:7"
    ]


def test_a_workload_with_no_replicas_takes_nothing_whatever_its_autoscaler_says():
    body = "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 9}"
    scaler = {"apps/scaler.yaml": manifest("HorizontalPodAutoscaler", "web", body=body, api_version="autoscaling/v2")}

    assert not any(QUOTA in each for each in found(web(replicas=0) | quota("pods: 2") | scaler))
