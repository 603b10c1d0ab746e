"""Roles and their bindings."""

from __future__ import annotations

from bot.core.kube.validation.basics import formed, one_of, required
from bot.core.kube.validation.forms import PATH_SEGMENT, SUBDOMAIN
from bot.core.kube.validation.metadata import label_selector
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import Write

_RBAC = "rbac.authorization.k8s.io"


def role(root: Part) -> Violations:
    is_namespaced = root["kind"].text == "Role"
    for rule in root["rules"]:
        if rule["verbs"].is_empty:
            yield rule["verbs"].missing("verbs must contain at least one value")
        if (urls := rule["nonResourceURLs"]).is_empty:
            if rule["apiGroups"].is_empty:
                yield rule["apiGroups"].missing("resource rules must supply at least one api group")
            if rule["resources"].is_empty:
                yield rule["resources"].missing("resource rules must supply at least one resource")
        elif urls.is_filled and is_namespaced:
            yield urls.invalid("namespaced rules cannot apply to non-resource URLs")
        elif urls.is_filled and any(rule[name].is_filled for name in ("apiGroups", "resources", "resourceNames")):
            yield urls.invalid("rules cannot apply to both regular resources and non-resource URLs")
    for aggregation in root.present("aggregationRule") if not is_namespaced else ():
        if (selectors := aggregation["clusterRoleSelectors"]).is_empty:
            yield selectors.missing("at least one clusterRoleSelector required if aggregationRule is non-nil")
        for selector in selectors:
            yield from label_selector(selector)


def binding(root: Part) -> Violations:
    is_namespaced, reference = root["kind"].text == "RoleBinding", root["roleRef"]
    yield from (each.meaning(_RBAC) for each in one_of(reference["apiGroup"], _RBAC))
    yield from one_of(reference["kind"], *(("Role", "ClusterRole") if is_namespaced else ("ClusterRole",)), needed=True)
    yield from formed(reference["name"], PATH_SEGMENT, needed=True)
    for subject in root["subjects"]:
        kind, group = subject["kind"], subject["apiGroup"]
        yield from one_of(kind, "ServiceAccount", "User", "Group", needed=True)
        yield from required(subject["name"])
        if kind.text in ("User", "Group"):
            yield from (given(kind, each).meaning(_RBAC) for each in one_of(group, _RBAC))
        elif kind.text == "ServiceAccount":
            yield from formed(subject["name"], SUBDOMAIN)
            yield from (given(kind, each).cured_by(Write(group.field, "")) for each in one_of(group, ""))
            if not is_namespaced:
                yield from required(subject["namespace"])
