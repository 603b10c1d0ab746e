"""Pod Security: which pods a level refuses, where that is reported, and the fix."""

import pytest

from bot.core.kube.admission.pod_security import breaches
from bot.core.source import round_trip
from tests.charts.releases import local
from tests.repos import check, cluster, deployment, fixed, found, manifest

RULE = "denied-by-pod-security"
HOST = "hostNetwork: true"
STRICT = "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}"
POD = "spec:\n  hostPID: true\n  containers: [{name: main, image: 'example.com/main:1'}]\n"


def namespace(level, version=None, name="default"):
    """The level is on line 6."""
    labels = {"enforce": level, "enforce-version": version, "warn": "restricted"}
    lines = "".join(f"    pod-security.kubernetes.io/{key}: {it}\n" for key, it in labels.items() if it)
    return {"apps/ns.yaml": manifest("Namespace", name, None, f"  labels:\n{lines}")}


def repository(level="baseline", version=None, name="default", **workload):
    return cluster() | namespace(level, version, name) | {"apps/web.yaml": deployment(namespace=name, **workload)}


@pytest.mark.parametrize(
    ("container", "pod", "level", "allowed_at", "refused_at"),
    [
        ("livenessProbe: {tcpSocket: {host: a}}", "", "baseline", 33, 34),
        ("securityContext: {seLinuxOptions: {type: container_engine_t}}", "", "baseline", 31, 30),
        ("securityContext: {seccompProfile: {type: Unconfined}}", "", "baseline", 18, 19),
        ("securityContext: {procMount: Unmasked}", "hostUsers: false", "baseline", 35, 34),
        ("name: a", "securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}", "baseline", 32, 31),
        ("securityContext: {runAsNonRoot: true}", "os: {name: windows}", "restricted", 25, 24),
        (f"securityContext: {{{STRICT}, runAsNonRoot: true, runAsUser: 0}}", "", "restricted", 22, 23),
        (f"securityContext: {{{STRICT}}}", "hostUsers: false", "restricted", 35, 34),
    ],
)
def test_each_version_has_its_own_controls(container, pod, level, allowed_at, refused_at):
    data = round_trip.load(f"spec: {{initContainers: [{{{container}}}], {pod}}}".encode(), "pod")

    assert not breaches(data, level, allowed_at)
    assert len({each.field[:3] for each in breaches(data, level, refused_at)}) == 1


def test_a_workload_is_one_finding_at_what_is_written_and_a_bare_pod_fails_the_apply():
    files = repository("restricted", pod=HOST) | {"apps/z.yaml": manifest("Pod", "z", body=POD)}

    workload, pod = check(files).findings

    assert found(files) == [f"error {RULE} apps/web.yaml:16", f"error {RULE} apps/z.yaml:7"]
    assert "will get no new pods" in str(workload)
    assert "will get no new pods" not in str(pod)
    assert not workload.fix


@pytest.mark.parametrize(
    "files",
    [
        repository("privileged", pod=HOST),
        repository(None, pod=HOST),
        repository("baseline"),
        repository("baseline", "v1.33", container="livenessProbe: {tcpSocket: {host: a, port: 80}}"),
        repository(
            "restricted", container=f"securityContext: {{{STRICT}}}", pod="securityContext: {runAsNonRoot: true}"
        ),
    ],
)
def test_what_the_level_allows_is_quiet(files):
    assert found(files) == []


POLICY = "spec: {rules: [{name: a, match: {any: [{resources: {kinds: [%s]}}]}, mutate: {patchStrategicMerge: %s}}]}"


def mutating(kind, patch):
    return {"apps/policy.yaml": manifest("ClusterPolicy", "a", None, POLICY % (kind, patch), "kyverno.io/v1")}


@pytest.mark.parametrize(
    "files",
    [
        repository(name="kube-system", pod=HOST),
        repository(pod=f"{HOST}\nruntimeClassName: gvisor"),
        repository(container="livenessProbe: {tcpSocket: {host: a, port: 80}}"),
        repository(pod=HOST) | mutating("Pod", "{spec: {hostNetwork: false}}"),
        repository(pod=HOST) | mutating("Namespace", "{metadata: {labels: {pod-security.kubernetes.io/enforce: x}}}"),
    ],
)
def test_what_the_cluster_may_allow_is_a_warning(files):
    assert [each for each in found(files) if RULE in each] == [f"warning {RULE} apps/web.yaml:16"]


@pytest.mark.parametrize(("name", "severity"), [("istio-sidecar-injector", "error"), ("hardening", "warning")])
def test_a_webhook_may_cure_it_unless_it_only_injects(name, severity):
    rule = "{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}"
    calls = "clientConfig: {url: 'https://example.com'}, sideEffects: None, admissionReviewVersions: [v1]"
    body = f"webhooks: [{{name: a.example.com, {calls}, rules: [{rule}]}}]"
    webhook = manifest("MutatingWebhookConfiguration", name, None, body, "admissionregistration.k8s.io/v1")

    assert found(repository(pod=HOST) | {"apps/hook.yaml": webhook}) == [f"{severity} {RULE} apps/web.yaml:16"]


def test_a_level_from_a_flux_patch_counts():
    patch = "- {op: add, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: baseline}"
    spec = f"patches:\n  - target: {{kind: Namespace}}\n    patch: '{patch}'"

    assert found(repository(None, pod=HOST) | cluster(spec=spec)) == [f"error {RULE} apps/web.yaml:16"]


@pytest.mark.parametrize("files", [repository("${LEVEL}", pod=HOST), repository(pod="hostNetwork: ${HOST}")])
def test_what_a_variable_hides_is_not_checked(files):
    report = check(files | cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}"))

    assert not report.findings
    assert any("was not checked against" in str(each.reason) for each in report.unchecked)


def test_a_tighter_level_is_one_finding_at_the_label():
    other = {"apps/db.yaml": deployment("db", pod=HOST), "apps/ok.yaml": deployment("ok")}
    head, base = (repository(level, pod=HOST) | other for level in ("baseline", "privileged"))

    assert found(head, base) == [f"error {RULE} apps/ns.yaml:6"]
    assert "Deployment `db` and the pods of Deployment `web`" in str(check(head, base).findings[0].message)


def test_an_edit_of_the_workload_is_reported_there_and_an_old_fault_stays_old():
    assert found(repository(pod=HOST), repository()) == [f"error {RULE} apps/web.yaml:16"]
    assert found(repository(pod=HOST, container="args: [a]"), repository(pod=HOST)) == []


def test_a_pod_that_runs_already_is_not_refused_by_a_new_level():
    head, base = (repository(it) | {"apps/z.yaml": manifest("Pod", "z", body=POD)} for it in ("baseline", None))

    assert found(head, base) == [f"warning {RULE} apps/ns.yaml:6"]


def test_dropping_privileged_warns_only_if_a_pod_needs_it():
    assert found(repository(None, pod=HOST), repository("privileged", pod=HOST)) == [f"warning {RULE} apps/ns.yaml:5"]
    assert found(repository(None), repository("privileged")) == []


def test_an_empty_level_is_refused():
    assert [each.split()[::2] for each in found(repository('""', pod=HOST))] == [["error", "apps/ns.yaml:6"]]


@pytest.mark.parametrize(
    "workload",
    [
        {},
        {"container": "securityContext: {}"},
        {"container": "securityContext:"},
        {"container": "securityContext:\n  capabilities:\n    drop:\n      - NET_RAW"},
        {"container": "securityContext: {capabilities: {drop: [NET_RAW]}}"},
        {"pod": "initContainers:\n  - name: first\n    image: example.com/first:1"},
        {"pod": "initContainers: [{name: first, image: 'example.com/first:1'}]"},
    ],
)
def test_the_fix_adds_what_is_lacking_and_is_unsafe(workload):
    files = repository("restricted", **workload)

    assert found(files | fixed(files)) == []
    assert fixed(files, unsafe=False) == {}


def test_the_fix_is_safe_if_the_pod_names_a_user_already():
    files = repository("restricted", container=f"securityContext: {{{STRICT}, runAsUser: 1000}}")

    assert "runAsUser: 1000, runAsNonRoot: true}" in fixed(files, unsafe=False)["apps/web.yaml"]


def chart(spec="", annotations=""):
    template = deployment(
        container="securityContext: {{ toJson .Values.web.securityContext }}",
        pod="securityContext: {{ toJson .Values.podSecurityContext }}",
    ).replace("  name: web\n", f"  name: web\n{annotations}", 1)
    values = "podSecurityContext: {}\nweb: {securityContext: {}, replicas: 1}\nother: {securityContext: {}}\n"
    return local(spec, {"templates/web.yaml": template, "values.yaml": values}) | namespace("restricted")


@pytest.mark.parametrize("spec", ["", "values:\n  web:\n    securityContext:\n      runAsUser: 1000"])
def test_the_fix_of_a_chart_goes_to_the_values_that_reach_the_pod(spec):
    edited = fixed(files := chart(spec))

    assert list(edited) == ["apps/web.yaml"]
    assert "other" not in edited["apps/web.yaml"]
    assert found(files | edited) == []


def test_the_fix_follows_values_into_a_config_map():
    files = chart("valuesFrom: [{kind: ConfigMap, name: values}]")
    text = "data:\n  values.yaml: |\n    web:\n      replicas: 1\n    podSecurityContext:\n      fsGroup: 1\n"
    files["apps/values.yaml"] = manifest("ConfigMap", "values", body=text)

    assert list(edited := fixed(files)) == ["apps/values.yaml"]
    assert found(files | edited) == []


@pytest.mark.parametrize(("events", "severity"), [("pre-install,pre-upgrade", "error"), ("pre-delete", "warning")])
def test_a_hook_is_an_error_if_helm_surely_runs_it(events, severity):
    (finding,) = check(chart(annotations=f"  annotations: {{helm.sh/hook: '{events}'}}\n")).findings

    assert (finding.rule, finding.severity) == (RULE, severity)


def test_what_a_container_of_the_values_lacks_stands_at_it():
    template = deployment().replace("example.com/main:1", "{{ .Values.containers.app.image }}")
    files = local("values:\n  containers:\n    app:\n      image: example.com/a:1", {"templates/web.yaml": template})

    assert found(files | namespace("restricted")) == [f"error {RULE} apps/web.yaml:15"]


def test_only_a_sandbox_may_be_exempt_by_its_runtime_class():
    found_ = found(repository(pod=f"{HOST}\nruntimeClassName: nvidia"))

    assert [each for each in found_ if RULE in each] == [f"error {RULE} apps/web.yaml:16"]


def test_a_level_from_common_metadata_or_a_chart_counts():
    labels = cluster(spec="commonMetadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
    of_chart = local("", {"templates/ns.yaml": namespace("baseline")["apps/ns.yaml"]})

    assert found(repository(None, pod=HOST) | labels) == [f"error {RULE} apps/web.yaml:16"]
    assert found(of_chart | {"apps/db.yaml": deployment("db", pod=HOST)}) == [f"error {RULE} apps/db.yaml:16"]


@pytest.mark.parametrize(("other", "severity"), [("baseline", "error"), ("privileged", "warning"), (None, "warning")])
def test_of_a_namespace_that_is_applied_twice_both_manifests_must_refuse(other, severity):
    files = repository("restricted", pod=HOST) | {"clusters/prod/ns.yaml": namespace(other)["apps/ns.yaml"]}

    assert [each for each in found(files) if RULE in each] == [f"{severity} {RULE} apps/web.yaml:16"]


def test_a_level_behind_a_kube_config_holds_only_there():
    remote = cluster(spec="kubeConfig: {secretRef: {name: spoke}}")
    files = repository(pod=HOST) | remote | {"clusters/prod/db.yaml": deployment("db", pod=HOST)}

    assert [each for each in found(files) if RULE in each] == [f"warning {RULE} apps/web.yaml:16"]


@pytest.mark.parametrize(("suspend", "severity"), [("false", "error"), ("true", "warning")])
def test_a_suspended_cron_job_makes_no_pod_yet(suspend, severity):
    pod = "{hostPID: true, restartPolicy: Never, containers: [{name: a, image: 'example.com/a:1'}]}"
    body = f"spec: {{schedule: '@daily', suspend: {suspend}, jobTemplate: {{spec: {{template: {{spec: {pod}}}}}}}}}"
    job = {"apps/job.yaml": manifest("CronJob", "a", body=body, api_version="batch/v1")}

    assert found(repository() | job) == [f"{severity} {RULE} apps/job.yaml:6"]


def test_no_safe_fix_keeps_root_from_starting_or_goes_to_a_chart():
    as_root = repository("restricted", "v1.22", container=f"securityContext: {{{STRICT}, runAsUser: 0}}")
    of_chart = chart(f"values:\n  web:\n    securityContext: {{{STRICT}, runAsUser: 1000}}")

    assert fixed(of_chart)
    for files in (as_root, of_chart):
        assert RULE in [each.rule for each in check(files).findings]
        assert not fixed(files, unsafe=False)


def test_the_fix_says_what_a_low_port_may_need():
    (finding,) = check(repository("restricted", container="ports: [{containerPort: 80}]")).findings

    assert "NET_BIND_SERVICE" in str(finding.fix)
