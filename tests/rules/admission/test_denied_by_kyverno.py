import json
import re

import pytest

from tests.charts.releases import local, published
from tests.repos import check, cluster, deployment, flux_kustomization, manifest

WEB = {"apps/web.yaml": deployment()}
ERROR, WARNING = (f"{level} apps/web.yaml:15" for level in ("error", "warning"))
PINNED = {"pattern": {"spec": {"containers": [{"image": "*@*"}]}}}
OWNER = {"pattern": {"metadata": {"labels": {"owner": "?*"}}}}
IN_CEL = "object.spec.containers.all(c, c.image.contains('@'))"
PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]}
ADMINS = {"any": [{"clusterRoles": ["cluster-admin"]}]}


def document(api_version, kind, spec, **metadata):
    return json.dumps({"apiVersion": api_version, "kind": kind, "metadata": {"name": "rule"} | metadata, "spec": spec})


def installed(**data):
    data = {"resourceFilters": "[*/*,kube-system,*] [ReplicaSet,*,*]"} | data
    return {"apps/kyverno.yaml": manifest("ConfigMap", "kyverno", "kube-system", f"data: {json.dumps(data)}\n")}


def match(*kinds, **more):
    return {"any": [{"resources": {"kinds": list(kinds)} | more}]}


def policy(validate=PINNED, spec=None, metadata=None, kind="ClusterPolicy", **more):
    rule = {
        "name": "pin",
        "match": match("Pod"),
        "validate": validate and {"failureAction": "Enforce"} | validate,
    } | more
    return {"apps/policy.yaml": document("kyverno.io/v1", kind, {"rules": [rule]} | (spec or {}), **metadata or {})}


def cel_policy(expression=IN_CEL, kind="ValidatingPolicy", metadata=None, **more):
    spec = {"matchConstraints": {"resourceRules": [PODS]}, "validations": [{"expression": expression}]} | more
    return {"apps/policy.yaml": document("policies.kyverno.io/v1", kind, spec, **metadata or {})}


def exception(rules=("pin", "autogen-pin"), **spec):
    spec = {"exceptions": [{"policyName": "rule", "ruleNames": rules}], "match": match("Pod", "Deployment")} | spec
    return {"apps/exception.yaml": document("kyverno.io/v2", "PolicyException", spec, namespace="default")}


def deny(key, operator, value):
    return {"deny": {"conditions": {"all": [{"key": key, "operator": operator, "value": value}]}}}


def report(files, base=None):
    return check(cluster() | installed() | files, None if base is None else cluster() | installed() | base)


def verdict(files, base=None):
    """The findings, and then why a policy was not checked."""
    found = report(files, base)
    gaps = [str(it.reason).partition(": ")[2] for it in found.unchecked if "`rule` was not checked" in str(it.reason)]
    return [f"{it.severity} {it.path}:{it.line}" for it in found.findings if it.rule == "denied-by-kyverno"] + gaps


def test_it_names_the_policy_and_quotes_its_message():
    [finding] = report(WEB | policy(PINNED | {"message": "Pin it in {{ request.namespace }}."})).findings
    assert str(finding.message) == "rule `pin` of ClusterPolicy `rule` denies Deployment `web`: `Pin it in default.`"


def overrides(action, *namespaces):
    return {"failureActionOverrides": [{"action": action, "namespaces": namespaces}]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (policy(PINNED | {"failureAction": "Audit"}), []),
        (policy(PINNED | {"failureAction": None}), []),
        (policy(PINNED | {"failureAction": None}, {"validationFailureAction": "enforce"}), [ERROR]),
        (policy(PINNED | overrides("Audit", "def*")), []),
        (policy(PINNED | overrides("Audit", "other")), [ERROR]),
        (policy(PINNED | {"failureAction": "Audit"} | overrides("Enforce", "default")), [ERROR]),
        (policy(spec={"admission": False}), []),
        (policy(kind="Policy", metadata={"namespace": "default"}), [ERROR]),
        (policy(kind="Policy", metadata={"namespace": "kube-public"}), []),
        (policy(exclude={"any": [{"resources": {"namespaces": ["default"]}}]}), []),
        (policy(exclude=match("Pod", names=["web-*"])), []),
        (policy(exclude=match("Pod", names=["db-*"])), [ERROR]),
        (policy(exclude=match("Pod", selector={"matchLabels": {"app": "w*"}})), []),
        (policy(exclude=ADMINS), ["it depends on who applies the object"]),
        (policy({"pattern": {"spec": {"containers": [{"image": "?*"}]}}}, exclude=ADMINS), []),
        (policy(exclude={"any": [{"resources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}]}), [WARNING]),
        (policy(preconditions=[{"key": "{{ request.operation }}", "operator": "Equals", "value": "DELETE"}]), []),
        (policy({"pattern": {"spec": {"containers": [{"imagePullPolicy": "?*"}]}}}), []),
        (policy({"cel": {"expressions": [{"expression": IN_CEL}]}}), [ERROR]),
        (policy({"foreach": [{"list": "request.object.spec.containers", "pattern": {"image": "*@*"}}]}), [ERROR]),
        (policy({"foreach": [{"list": "request.object.spec.containers[].image"} | deny("a", "In", ["a"])]}), [ERROR]),
        (policy(deny("{{ images.containers.*.registry }}", "AnyNotIn", ["ghcr.io"])), [ERROR]),
        (policy(deny("{{ time_now() }}", "Equals", "")), ["preflux lacks the function `time_now`"]),
        (
            policy(deny("{{ a }}", "Equals", 1), context=[{"name": "a", "apiCall": {"urlPath": "/api"}}]),
            ["it needs the answer to its `apiCall`"],
        ),
        (policy(context=[{"name": "unused", "apiCall": {"urlPath": "/api"}}]), [ERROR]),
        (
            policy(None, verifyImages=[{"imageReferences": ["*"], "failureAction": "Enforce"}]),
            ["it verifies images, which needs their registry"],
        ),
        (policy() | exception(), []),
        (policy() | exception(["*"], match=match("Pod", "Deployment", names=["web*"])), []),
        (policy() | exception(match=match("Pod", "Deployment", names=["db*"])), [ERROR]),
        (policy() | exception(["pin"]), [WARNING]),
        (policy() | exception(["autogen-pin"]), [ERROR]),
        (policy() | exception(conditions={"all": [{"key": 1, "operator": "Equals", "value": 2}]}), [ERROR]),
        (policy() | installed(resourceFilters="[*/*,default,*]"), []),
        (policy() | installed(webhooks='{"objectSelector": {"matchLabels": {"a": "b"}}}'), []),
        (policy() | installed(excludeUsernames="system:serviceaccount:flux-system:*"), [WARNING]),
        (policy() | {"apps/kyverno.yaml": None}, [WARNING]),
        (cel_policy(), [ERROR]),
        (cel_policy(validationActions=["Audit"]), []),
        (cel_policy(evaluation={"admission": {"enabled": False}}), []),
        (cel_policy(kind="NamespacedValidatingPolicy", metadata={"namespace": "default"}), [ERROR]),
        (cel_policy(kind="NamespacedValidatingPolicy", metadata={"namespace": "kube-public"}), []),
        (cel_policy(matchConditions=[{"name": "a", "expression": "namespaceObject.metadata.name == 'a'"}]), []),
        (
            cel_policy("resource.List('v1', 'pods', '').size() < 3"),
            ["it reads `resource`, which preflux does not have"],
        ),
    ],
)
def test_what_decides(files, expected):
    assert verdict(WEB | files) == expected


@pytest.mark.parametrize(
    "files",
    [
        policy(metadata={"annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}}),
        policy(match=match("Pod", selector={"matchLabels": {"app": "web"}})),
        cel_policy(autogen={"podControllers": {"controllers": []}}),
    ],
)
def test_without_generated_rules_only_the_pods_are_refused(files):
    [finding] = report(WEB | files).findings
    assert "denies the pods of Deployment `web`" in str(finding.message)


@pytest.mark.parametrize(("namespace", "expected"), [("default", []), ("other", [ERROR])])
def test_an_exception_in_cel(namespace, expected):
    conditions = [{"name": "a", "expression": f"object.metadata.namespace == '{namespace}'"}]
    spec = {"policyRefs": [{"name": "rule", "kind": "ValidatingPolicy"}], "matchConditions": conditions}
    excepted = {"apps/exception.yaml": document("policies.kyverno.io/v1", "PolicyException", spec, namespace="default")}
    assert verdict(WEB | cel_policy() | excepted) == expected


def test_an_exception_counts_only_where_they_are_enabled():
    controller = deployment("kyverno", "kube-system", container="args: [--enablePolicyException=false]")
    controller = controller.replace("name: main", "name: kyverno")
    assert verdict(WEB | policy() | exception() | {"apps/controller.yaml": controller}) == [ERROR]


def test_an_object_may_keep_a_fault_that_it_had():
    def labelled(labels):
        return {"apps/map.yaml": manifest("ConfigMap", "a", body=f"  labels: {labels}\n")}

    lenient, good, bad = policy(OWNER, match=match("ConfigMap")), labelled("{owner: me}"), labelled("{a: b}")
    strict = policy(OWNER | {"allowExistingViolations": False}, match=match("ConfigMap"))
    assert verdict(lenient | bad) == ["warning apps/map.yaml:6"]
    assert verdict(strict | bad) == ["error apps/map.yaml:6"]
    assert verdict(lenient | bad, lenient) == ["error apps/map.yaml:6"]
    assert verdict(lenient | bad, lenient | good) == ["error apps/map.yaml:6"]
    assert verdict(lenient | labelled("{a: c}"), lenient | bad) == []
    assert verdict(lenient | bad, bad) == ["warning apps/policy.yaml:1"]


def test_a_deletion_that_is_denied():
    guard = policy({"deny": {}}, match=match("Deployment", operations=["DELETE"]))
    assert verdict(guard | WEB) == []
    assert verdict(guard, guard | WEB) == ["error apps/policy.yaml:1"]


def test_a_mutation_that_may_cure_it():
    rule = {"name": "a", "match": match("Pod"), "mutate": {"patchStrategicMerge": PINNED["pattern"]}}
    mutating = {"apps/mutate.yaml": document("kyverno.io/v1", "ClusterPolicy", {"rules": [rule]}, name="a")}
    assert verdict(WEB | policy() | mutating) == [WARNING]


@pytest.mark.parametrize(
    ("data", "expected"),
    [("ghcr.io/*", [ERROR]), ("*", []), (None, ["preflux could not see the ConfigMap that it reads"])],
)
def test_a_config_map_as_context(data, expected):
    rule = deny("{{ request.object.spec.containers[].image }}", "AnyNotIn", "{{ allowed.data.images }}")
    files = policy(rule, context=[{"name": "allowed", "configMap": {"name": "allowed"}}])
    files["apps/allowed.yaml"] = data and manifest("ConfigMap", "allowed", body=f"data: {{images: '{data}'}}\n")
    assert verdict(WEB | files) == expected


def test_pod_security_and_its_exclusions():
    def standard(*exclude):
        return policy({"podSecurity": {"level": "baseline", "version": "latest", "exclude": exclude}})

    web = {"apps/web.yaml": deployment(container="securityContext: {privileged: true}")}
    control = {"controlName": "Privileged Containers"}
    assert verdict(web | standard()) == ["error apps/web.yaml:16"]
    assert verdict(web | standard(control | {"images": ["other/*"]})) == ["error apps/web.yaml:16"]
    assert verdict(web | standard(control | {"images": ["*"]})) == []
    assert verdict(web | standard() | exception(podSecurity=[control | {"images": ["*"]}])) == []
    assert verdict(web | standard() | exception(podSecurity=[{"controlName": "Sysctls"}])) == ["error apps/web.yaml:16"]


def test_a_variable_with_no_value():
    rule = deny("{{ request.object.metadata.labels.tier }}", "Equals", "a")
    [finding] = report(WEB | policy(rule)).findings
    assert (finding.severity, str(finding.message).rpartition("`web`: ")[2]) == ("warning", "`no such key: tier`")
    assert verdict(WEB | policy(rule, {"failurePolicy": "Ignore"})) == []


def test_the_values_of_a_release_that_is_not_rendered():
    def release(config):
        source = {"kind": "HelmRepository", "name": "rule"}
        spec = {"interval": "1h", "chart": {"spec": {"chart": "kyverno", "sourceRef": source}}}
        documents = (
            document(
                "source.toolkit.fluxcd.io/v1", "HelmRepository", {"url": "https://example.com"}, namespace="flux-system"
            ),
            document(
                "helm.toolkit.fluxcd.io/v2",
                "HelmRelease",
                spec | {"values": {"config": config}},
                namespace="flux-system",
            ),
        )
        return {"apps/kyverno.yaml": "\n---\n".join(documents)}

    assert verdict(WEB | policy() | release({})) == [ERROR]
    assert verdict(WEB | policy() | release({"resourceFiltersIncludeNamespaces": ["default"]})) == []
    assert verdict(policy() | release({}) | {"apps/web.yaml": deployment(namespace="kube-system")}) == []


def test_a_policy_from_a_chart():
    files = local(chart={"templates/policy.yaml": policy()["apps/policy.yaml"].replace("}", "} ")})
    assert verdict(files | {"apps/db.yaml": deployment("db")}) == ["error apps/db.yaml:15"]


def test_a_suspended_policy_proves_nothing():
    files = {"policies/policy.yaml": policy()["apps/policy.yaml"]}
    files["clusters/prod/policies.yaml"] = flux_kustomization("policies", "./policies", "suspend: true")
    assert verdict(WEB | files) == [WARNING]


def test_a_message_shows_nothing_of_a_secret():
    secret = {"apps/secret.yaml": manifest("Secret", "a", body="stringData: {key: hunter2}\n")}
    rule = {"deny": {}, "message": "It is {{ to_upper(base64_decode(request.object.data.key)) }}"}
    [finding] = (it for it in report(secret | policy(rule, match=match("Secret"))).findings if "kyverno" in it.rule)
    assert str(finding.message).endswith("`It is ...`")


def test_a_message_shows_nothing_of_the_old_object():
    def holding(value):
        rule = deny("{{ request.object.data.a }}", "NotEquals", "{{ request.oldObject.data.a || 'new' }}")
        rule["message"] = "It was {{ to_upper(request.oldObject.data.a) }}"
        held = {"apps/map.yaml": manifest("ConfigMap", "a", body=f"data: {{a: {value}}}\n")}
        return held | policy(rule | {"allowExistingViolations": False}, match=match("ConfigMap"))

    [finding] = report(holding("new"), holding("hunter2")).findings
    assert str(finding.message).endswith("`It was ...`")


def test_a_message_quotes_an_edited_object():
    rule = policy(PINNED | {"message": "Pin it in {{ request.namespace }}."})
    pinned = {"apps/web.yaml": re.sub(r"(image: \S+)", rf"\1@sha256:{'a' * 64}", WEB["apps/web.yaml"])}
    [finding] = report(WEB | rule, pinned | rule).findings
    assert str(finding.message).endswith("`Pin it in default.`")


def test_a_name_that_is_made_of_a_secret_is_not_shown():
    secret = {"apps/secret.yaml": manifest("Secret", "a", body="stringData: {key: hunter2}\n")}
    rule = deny("{{ {{ to_upper(base64_decode(request.object.data.key)) }} }}", "Equals", "a")
    assert verdict(secret | policy(rule, match=match("Secret"))) == ["it reads `...`, which preflux does not have"]


def test_a_key_cannot_grow_without_bound():
    rule = {"pattern": {"{{ request.name" + " | [@, @]" * 40 + " }}": "a"}}
    assert verdict(WEB | policy(rule)) == ["it takes more work than preflux spends on it"]


@pytest.mark.parametrize(
    ("wanted", "added", "level"),
    [
        (policy(OWNER), "owner", "warning"),
        (policy(OWNER), "team", "error"),
        (policy(OWNER), "{{ request.name }}", "warning"),
        (policy({"pattern": {"metadata": {"labels": {"te*": "?*"}}}}), "team", "warning"),
        (cel_policy("'owner' in object.metadata.labels"), "team", "error"),
        (cel_policy("object.metadata.labels.exists(key, key.startsWith('te'))"), "team", "warning"),
    ],
)
def test_a_mutation_cures_only_the_label_that_it_sets(wanted, added, level):
    patch = {"metadata": {"labels": {f"+({added})": "a"}}}
    rule = {"name": "a", "match": match("Pod"), "mutate": {"patchStrategicMerge": patch}}
    mutating = {"apps/mutate.yaml": document("kyverno.io/v1", "ClusterPolicy", {"rules": [rule]}, name="a")}
    assert [each.partition(" ")[0] for each in verdict(WEB | wanted | mutating)] == [level]


def test_a_new_policy_refuses_only_the_new_pods_of_what_runs():
    [finding] = report(WEB | policy(), WEB).findings
    assert (finding.severity, finding.path) == ("error", "apps/policy.yaml")
    assert "running pods stay" in str(finding.impact)


def test_an_unseen_chart_may_bring_an_exception_only_where_they_are_in_use():
    files = published("https://example.com", "1.0.0") | {"apps/db.yaml": deployment("db")} | policy()
    assert verdict(files) == ["error apps/db.yaml:15"]
    assert verdict(files | exception(["other"])) == ["warning apps/db.yaml:15"]


@pytest.mark.parametrize(
    ("old", "new", "level"),
    [
        ("NOTE", '{{ include "version" . }}', "error"),
        ("Enforce", '{{ include "version" . | default "Enforce" }}', "warning"),
        ("apiVersion", '{{ if not (include "version" .) }}{{ end }}apiVersion', "warning"),
    ],
)
def test_a_lookup_counts_only_if_it_can_decide_the_policy(old, new, level):
    spec = json.dumps(json.loads(policy()["apps/policy.yaml"])["spec"]).replace("}", "} ")
    head = "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata:\n  name: rule\n  annotations:\n    a: vNOTE\n"
    helper = '{{ define "version" }}{{ with lookup "v1" "Pod" "a" "b" }}1{{ end }}{{ end }}'
    chart = {"templates/_a.tpl": helper, "templates/policy.yaml": f"{head}spec: {spec}".replace(old, new)}
    assert verdict(local(chart=chart) | {"apps/db.yaml": deployment("db")}) == [f"{level} apps/db.yaml:15"]


@pytest.mark.parametrize(("field", "expected"), [("image", [ERROR]), ("workingDir", [])])
def test_a_default_without_backticks_is_null(field, expected):
    rule = deny(f"{{{{ element.{field} || false }}}}", "Equals", "?*")
    loops = [{"list": f"request.object.spec.{each} || []"} | rule for each in ("initContainers", "containers")]
    assert verdict(WEB | policy({"foreach": loops})) == expected
