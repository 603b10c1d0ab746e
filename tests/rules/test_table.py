"""The table of rules promises nothing that a rule does not do. tests/conftest.py holds that it leaves nothing out."""

import pytest

from bot.core.rules.registry import DOCS
from scripts.rules_page import ALSO_ERRORS, ALSO_FIXES, MARK, rules_page
from tests.repos import check, cluster, deployment, manifest
from tests.rules.test_examples import repositories

KUBECONFIG = manifest("Secret", "edge", "flux-system", "stringData: {config: text}\n")


def example(rule, old="", new="", *, is_good=False):
    """A rule's own example, with one edit."""
    files = repositories(MARK.sub("", DOCS[rule]))[2 if is_good else 1]
    assert any(old in text for text in files.values())
    return {path: text.replace(old, new) for path, text in files.items()}


def flux(version):
    return {".preflux.yaml": f"versions: {{flux: '{version}'}}\n"}


def without(files, word):
    return {path: text for path, text in files.items() if word not in path}, files


ERRORS = {
    "missing-grant": lambda: (example("missing-grant"), example("missing-grant", is_good=True)),
    "missing-middleware": lambda: without(example("missing-middleware", is_good=True), "middleware"),
    "remote-base": lambda: (cluster() | {"apps/kustomization.yaml": "resources: ['s3::https://example.com/a']\n"},),
    "unknown-field": lambda: (cluster() | {"apps/a.yaml": deployment().replace("containers:", "container:")},),
    "unmatched-image-policy": lambda: (example("unmatched-image-policy", "^master-", "^master-("),),
    "unmatched-selector": lambda: (
        example("unmatched-selector", "labels: {app: web}", "labels: {app: other}", is_good=True),
        example("unmatched-selector", is_good=True),
    ),
    "unreadable-name": lambda: (example("unreadable-name") | flux("2.8"),),
    "unserved-api": lambda: (cluster() | {"apps/a.yaml": manifest("ConfigMap", "a", api_version="apps/v1")},),
    "unset-variable": lambda: (example("unset-variable") | flux("2.9"),),
}
FIXES = {
    "build-failed": lambda: (
        cluster()
        | {"apps/kustomization.yaml": "kind: Kustomization\n  - a.yaml\n", "apps/a.yaml": manifest("ConfigMap", "a")}
    ),
    "duplicate-object": lambda: (
        cluster()
        | {"apps/kustomization.yaml": "resources:\n  - a.yaml\n  - a.yaml\n", "apps/a.yaml": manifest("ConfigMap", "a")}
    ),
    "forbidden-reference": lambda: (
        (files := example("forbidden-reference"))
        | {"apps/own.yaml": files["apps/repository.yaml"].replace("flux-system", "default")}
    ),
    "invalid-image": lambda: example("invalid-image", "example.com/web:1.5.0+build7", "https://example.com/web:1"),
    "invalid-values": lambda: {
        path: text.replace("replicas: two", "replicas: 2")
        for path, text in example("invalid-values", '"integer"', '"string"').items()
    },
    "refused-chart-object": lambda: example(
        "refused-chart-object", "{{ .Values.workers }}", "{{ toYaml .Values.workers }}"
    ),
    "unserved-api": lambda: ERRORS["unserved-api"]()[0],
    "unusable-secret": lambda: (
        cluster(spec="kubeConfig: {secretRef: {name: edge, key: confg}}")
        | {"clusters/prod/edge.yaml": KUBECONFIG, "apps/a.yaml": manifest("ConfigMap", "a")}
    ),
}


@pytest.mark.parametrize("rule", sorted(ALSO_ERRORS))
def test_a_rule_whose_example_is_a_warning_also_gives_errors(rule):
    assert rule in [each.rule for each in check(*ERRORS[rule]()).errors]


@pytest.mark.parametrize("rule", sorted(ALSO_FIXES))
def test_a_rule_whose_example_has_no_fix_also_gives_fixes(rule):
    assert rule in [each.rule for each in check(FIXES[rule]()).findings if each.fix]


def test_a_row_has_the_level_and_the_fix():
    page = rules_page(DOCS)
    assert "(#missing-namespace) | error | yes |" in page
    assert "(#deleted-data) | warning | no |" in page
    assert "(#remote-base) | error or warning | no |" in page
