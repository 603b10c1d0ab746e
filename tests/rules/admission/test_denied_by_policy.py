import pytest

from tests.admission.policies import document, policy, rules
from tests.charts.releases import local, published
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest

WEB = {"apps/web.yaml": deployment()}
PINNED = "object.spec.template.spec.containers.all(c, c.image.contains('@'))"
ERROR, WARNING = (f"{level} denied-by-policy apps/web.yaml:15" for level in ("error", "warning"))
TIER = {"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "production"}}}}
PARAMS = {"apiVersion": "v1", "kind": "ConfigMap"}
REGISTRY = "object.spec.template.spec.containers.all(c, c.image.startsWith(params.data.registry))"


def verdict(files, base=None):
    """The findings, and then why a policy was not checked."""
    report = check(cluster() | files, None if base is None else cluster() | base)
    gaps = [str(each.reason).partition(": ")[2] for each in report.unchecked if "Admission" in str(each.reason)]
    return [f"{each.severity} {each.rule} {each.path}:{each.line}" for each in report.findings] + gaps


def namespace(labels):
    return {"apps/namespace.yaml": manifest("Namespace", "default", None, f"  labels: {labels}\n")}


def test_it_says_what_the_api_server_would():
    [finding] = check(cluster() | WEB | policy(PINNED, says={"message": "Pin it."})).findings
    assert str(finding.message) == "ValidatingAdmissionPolicy `rule` denies Deployment `web`: `Pin it.`"
    assert finding.flux_says == "ValidatingAdmissionPolicy 'rule' with binding 'rule' denied request: Pin it."


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"binding": {"validationActions": ["Warn", "Audit"]}}, [WARNING]),
        ({"binding": {"validationActions": ["Audit"]}}, []),
        ({"binding": {"policyName": "other"}}, ["preflux could not see its policy or its actions"]),
        ({"binding": {"matchResources": {"objectSelector": {"matchLabels": {"a": "b"}}}}}, []),
        ({"binding": {"matchResources": {"excludeResourceRules": rules(resourceNames=["web"])}}}, []),
        ({"binding": {"matchResources": {"excludeResourceRules": rules(resourceNames=["db"])}}}, [ERROR]),
        ({"binding": {"matchResources": {"resourceRules": rules(scope="Cluster")}}}, []),
        ({"resource": "statefulsets"}, []),
        ({"operations": ["UPDATE"]}, [ERROR]),
        ({"operations": ["CREATE"]}, [WARNING]),
        ({"matchConstraints": {"matchPolicy": "Exact", "resourceRules": rules(apiVersions=["v2"])}}, []),
        ({"matchConditions": [{"name": "a", "expression": "object.metadata.name == 'db'"}]}, []),
        ({"matchConditions": [{"name": "a", "expression": "request.name == 'web'"}]}, [ERROR]),
        (
            {"matchConditions": [{"name": "a", "expression": "request.userInfo.username != 'admin'"}]},
            ["it reads `request.userInfo`, which only the cluster knows"],
        ),
    ],
)
def test_what_a_policy_applies_to(more, expected):
    assert verdict(WEB | policy(PINNED, **more)) == expected


def test_a_namespace_is_selected_by_its_labels_as_far_as_they_are_known():
    files = WEB | policy(PINNED, binding=TIER)
    assert verdict(files | namespace("{tier: production}")) == [ERROR]
    assert verdict(files | namespace("{tier: lab}")) == []
    assert verdict(files) == ["preflux cannot tell whether it applies, as a label or an API version is not known"]
    for key, expected in (("exempt", WARNING), ("kubernetes.io/metadata.name", ERROR)):
        selector = {"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["x"]}]}
        assert verdict(WEB | policy(PINNED, binding={"matchResources": {"namespaceSelector": selector}})) == [expected]


def test_defaults_give_no_false_error():
    defaults = "object.spec.replicas == 1 && object.spec.template.spec.containers.all(c, c.imagePullPolicy != 'Never')"
    assert verdict(WEB | policy(defaults)) == []
    assert verdict(WEB | policy("object.spec.serviceAccountName == 'default'", "pods")) == []


def test_a_refused_pod_does_not_fail_the_apply_and_a_refused_workload_has_no_pods():
    [finding] = check(cluster() | WEB | policy(PINNED.replace("spec.template.", ""), "pods")).findings
    assert (finding.severity, finding.line) == ("error", 15)
    assert "will get no new pods" in str(finding.impact)
    both = {"resourceRules": rules() + rules("pods")}
    assert len(verdict(WEB | policy("false", matchConstraints=both))) == 1


def test_an_expression_that_fails_denies_unless_failures_are_ignored():
    expression = "object.spec.template.spec.containers.all(c, c.securityContext.runAsNonRoot)"
    [finding] = check(cluster() | WEB | policy(expression)).findings
    assert finding.severity == "error"
    assert str(finding.message).endswith("fails on Deployment `web`: `no such key: securityContext`")
    assert verdict(WEB | policy(expression, failurePolicy="Ignore")) == []


@pytest.mark.parametrize("reference", [{"name": "limits"}, {"selector": {"matchLabels": {"a": "b"}}}])
def test_parameters(reference):
    def files(registry, action="Deny"):
        binding = {"paramRef": reference | {"parameterNotFoundAction": action}}
        params = registry and manifest(
            "ConfigMap", "limits", body=f"  labels: {{a: b}}\ndata: {{registry: {registry}}}\n"
        )
        return WEB | policy(REGISTRY, binding=binding, paramKind=PARAMS) | {"apps/params.yaml": params}

    assert verdict(files("example.com")) == []
    assert verdict(files("example.org")) == [ERROR]
    assert verdict(files(None)) == ["warning denied-by-policy apps/policy.yaml:3"]
    assert verdict(files(None, "Allow")) == ["preflux could not see its parameters"]
    level = "error" if "name" in reference else "warning"
    assert verdict(files(None), files("example.com")) == [f"{level} denied-by-policy apps/policy.yaml:3"]


def test_a_message_is_worked_out_but_quotes_no_secret():
    says = {
        "message": "Too short.",
        "messageExpression": "object.metadata.name + ' has ' + object.data.key.substring(1)",
    }
    for kind, expected in (("ConfigMap", "`a has 2VjcmV0`"), ("Secret", "`Too short.`")):
        holder = {"apps/a.yaml": manifest(kind, "a", body="data: {key: c2VjcmV0}\n")}
        [finding] = check(cluster() | holder | policy("object.data.key == ''", f"{kind.lower()}s", says=says)).findings
        assert str(finding.message).endswith(expected)


def test_only_a_new_object_is_created():
    rule = policy(PINNED, operations=["CREATE"])
    assert verdict(WEB | rule, rule) == [ERROR]
    assert verdict(WEB | rule, {"apps/web.yaml": deployment().replace(":1", "@sha256:" + "a" * 64)} | rule) == []
    assert verdict(WEB | rule, {"apps/a.yaml": manifest("ConfigMap", "a")}) == [WARNING]


def test_the_old_object_is_the_bases():
    rule = policy("oldObject == null || object.spec.template == oldObject.spec.template")
    edited = {"apps/web.yaml": deployment().replace(":1", ":2")}
    assert verdict(WEB | rule) == []
    assert [each.partition(":")[0] for each in verdict(edited | rule, WEB | rule)] == [ERROR.partition(":")[0]]


def test_a_deletion_is_denied_only_if_flux_prunes():
    rule = policy("oldObject.metadata.name != 'web'", operations=["DELETE"])
    assert verdict(WEB | rule) == []
    assert verdict(rule, WEB | rule) == ["error denied-by-policy apps/policy.yaml:1"]
    kept = deployment().replace(
        "  name: web\n", "  name: web\n  labels: {kustomize.toolkit.fluxcd.io/prune: disabled}\n"
    )
    assert verdict(rule, {"apps/web.yaml": kept} | rule) == []


def test_an_old_denial_stays_old():
    assert verdict({"apps/web.yaml": deployment(pod="hostname: a")} | policy(PINNED), WEB | policy(PINNED)) == []


def test_a_chart_is_blamed_at_its_value():
    chart = {"templates/web.yaml": deployment().replace("example.com/main:1", "{{ .Values.image }}")}
    files = local("values:\n  image: example.com/main:2", chart) | policy(PINNED)
    assert found(files) == ["error denied-by-policy apps/web.yaml:14"]


@pytest.mark.parametrize(("key", "expected"), [("image", WARNING), ("tolerations", ERROR)])
def test_a_mutation_that_may_cure_the_fault_makes_it_a_warning(key, expected):
    mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": f"[JSONPatch{{op: 'add', path: '/{key}'}}]"}}
    spec = {"matchConstraints": {"resourceRules": rules()}, "mutations": [mutation], "reinvocationPolicy": "Never"}
    mutating = {"apps/mutate.yaml": document("MutatingAdmissionPolicy", "a", spec=spec)}
    assert verdict(WEB | policy(PINNED) | mutating) == [expected]


def test_a_suspended_policy_proves_no_error():
    owner = {"clusters/prod/policies.yaml": flux_kustomization("policies", "./policies", "suspend: true")}
    assert verdict(WEB | owner | {"policies/a.yaml": policy(PINNED)["apps/policy.yaml"]}) == [WARNING]


def test_a_costly_policy_is_listed_as_not_checked():
    loops = "lists.range(999).all(a, lists.range(999).all(b, a + b >= 0))"
    assert verdict(WEB | policy(loops)) == ["it takes more work than preflux spends on it"]


@pytest.mark.parametrize(
    ("expression", "level"),
    [
        *((each, "error") for each in ("object.a ==", "params.a == 1", "variables.a == 1", "object.spec.paused")),
        *((each, "error") for each in ("size(object.kind)", "object.kind.startswith('a')")),
        *((each, "warning") for each in ("object.kind.isNice()", "cel.bind(a, 1, a == 1)")),
        *((each, None) for each in ("authorizer.path('/').check('get').allowed()", "[1].all(i, a, type(a) == int)")),
        ("object.kind.matches('^(?!kube-)')", "error"),
        (r"object.kind.matches(r'^[\pL\x{41}]{1,999}$')", None),
        ("type(ip('10.0.0.1')) == net.IP", None),
    ],
)
def test_a_policy_that_does_not_compile(expression, level):
    assert found(cluster() | policy(expression)) == [f"{level} invalid-policy apps/policy.yaml:1"] * bool(level)


def test_a_pod_is_named_after_its_workload():
    assert verdict(WEB | policy("object.metadata.name.startsWith('web-')", "pods")) == []
    assert verdict(WEB | policy("request.name.startsWith('db-')", "pods")) == ["error denied-by-policy apps/web.yaml:4"]


def test_an_unknown_namespace_proves_nothing():
    files = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: outside}]}")
    files |= {"apps/web.yaml": deployment(namespace="${HOME}")} | policy("request.namespace == 'shop'")
    assert verdict(files) == ["it reads a value that preflux cannot see"]


def test_a_match_condition_has_no_variables():
    more = {"variables": [{"name": "a", "expression": "1"}]}
    assert verdict(WEB | policy("variables.a == 1", **more)) == []
    more["matchConditions"] = [{"name": "a", "expression": "variables.a == 1"}]
    assert verdict(WEB | policy("false", **more)) == ["error invalid-policy apps/policy.yaml:1"]


def test_a_key_that_is_made_of_a_secret_is_not_shown():
    secret = {"apps/a.yaml": manifest("Secret", "a", body="data: {key: c2VjcmV0}\n")}
    report = check(cluster() | secret | policy("object.data[object.data.key.substring(1)] == ''", "secrets"))
    assert [each.severity for each in report.findings] == ["error"]
    assert "2VjcmV0" not in repr(report.findings[0].message) + report.findings[0].flux_says


TWO = {"apps/two.yaml": deployment() + "---\n" + deployment("db")}


@pytest.mark.parametrize(
    ("base", "line"),
    [({}, 1), (policy("true"), 1), (policy(PINNED, binding={"validationActions": ["Warn"]}), 3)],
)
def test_a_policy_that_now_denies_untouched_objects_has_one_finding(base, line):
    [finding] = check(cluster() | TWO | policy(PINNED), cluster() | TWO | base).findings
    assert (finding.severity, finding.path, finding.line) == ("error", "apps/policy.yaml", line)
    assert all(f"Deployment `{name}`" in str(finding.message) for name in ("web", "db"))


def test_an_edit_of_a_policy_is_not_blamed_for_what_it_denied_before():
    before = policy(f"object.metadata.name == 'db' || {PINNED}")
    [finding] = check(cluster() | TWO | policy(PINNED), cluster() | TWO | before).findings
    assert "denies Deployment `db`:" in str(finding.message)
    assert verdict(TWO | policy(PINNED, says={"message": "Pin it."}), TWO | policy(PINNED)) == []


def test_a_new_policy_stops_no_release_that_is_left_alone():
    files = local(chart={"templates/web.yaml": deployment()})
    assert found(files | policy(PINNED), files) == ["warning denied-by-policy apps/policy.yaml:1"]
    for_pods = policy(PINNED.replace("spec.template.", ""), "pods")
    assert found(files | for_pods, files) == ["error denied-by-policy apps/policy.yaml:1"]


@pytest.mark.parametrize(
    ("chart", "labels", "level"),
    [
        ("istiod", "{istio-injection: enabled}", "warning"),
        ("istiod", "{a: b}", "error"),
        ("redis", "{istio-injection: enabled}", "error"),
    ],
)
def test_an_injector_counts_also_if_its_chart_is_not_rendered(chart, labels, level):
    files = published("https://example.com", "1.0.0", chart=chart) | {"apps/db.yaml": deployment("db")}
    files |= namespace(labels) | policy("object.spec.containers.exists(c, c.name == 'istio-proxy')", "pods")
    assert [each.partition(" ")[0] for each in verdict(files)] == [level]


def test_a_new_object_has_no_field_that_its_manifest_lacks():
    rule = policy("has(object.metadata.labels.team)", operations=["UPDATE"])
    assert [each.partition(" ")[0] for each in verdict(WEB | rule) + verdict(WEB | rule, rule)] == ["warning", "error"]


def test_an_autoscaler_may_give_a_pod_its_requests():
    files = WEB | policy("object.spec.containers.all(c, has(c.resources.requests))", "pods")
    body = "spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}\n"
    scaler = {"apps/vpa.yaml": manifest("VerticalPodAutoscaler", "web", body=body, api_version="autoscaling.k8s.io/v1")}
    assert [each.partition(" ")[0] for each in verdict(files) + verdict(files | scaler)] == ["error", "warning"]


def test_an_edit_is_judged_if_only_the_old_object_meets_the_selector():
    def config(labels, data):
        return {"apps/a.yaml": manifest("ConfigMap", "a", body=f"  labels: {labels}\ndata: {data}\n")}

    binding = {"matchResources": {"objectSelector": {"matchLabels": {"a": "b"}}}}
    rule, edited = policy("object.data.key == 'x'", "configmaps", binding=binding), config("{a: c}", "{key: z}")
    assert verdict(rule | edited) == []
    assert verdict(rule | edited, rule | config("{a: b}", "{key: x}")) == ["error denied-by-policy apps/a.yaml:7"]


def test_a_default_is_no_field_that_only_the_live_object_has():
    rule = policy("object.spec.template.spec.dnsPolicy == 'None'", operations=["UPDATE"])
    assert [each.partition(" ")[0] for each in verdict(WEB | rule)] == ["error"]


def test_a_new_object_is_denied_at_a_line_where_an_old_one_was_already():
    def retagged(*names):
        listed = f"resources: [{', '.join(f'{name}.yaml' for name in ('policy', *names))}]\n"
        files = {"apps/kustomization.yaml": listed + "images: [{name: example.com/main, newTag: latest}]\n"}
        return cluster() | policy(PINNED) | files | {f"apps/{name}.yaml": deployment(name) for name in names}

    [alone] = check(retagged("a", "web", "z")).findings
    [added] = check(retagged("a", "web", "z"), retagged("a", "web")).findings

    assert (alone.path, added.severity, "`z`" in str(added.message)) == ("apps/kustomization.yaml", "error", True)
