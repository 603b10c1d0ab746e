"""Whether hooks pass through post-renderers depends on helm-controller's version."""

import pytest

from tests.charts.releases import gaps, local, release_in
from tests.repos import check, manifest

CHART = {
    "templates/config.yaml": manifest("ConfigMap", "web", body="  labels: {app: web}\n"),
    "templates/hook.yaml": manifest("ConfigMap", "hook", body="  annotations: {helm.sh/hook: pre-install}\n"),
}


def patched(path, flux, more=""):
    patch = f"{{target: {{kind: ConfigMap}}, patch: '- {{op: add, path: {path}, value: {{}}}}'}}"
    return local(f"postRenderers: [{{kustomize: {{patches: [{patch}]}}}}]\n{more}", CHART, flux)


def severities(files):
    return [each.severity for each in check(files).findings if each.rule == "chart-failed"]


@pytest.mark.parametrize(
    ("flux", "expected"),
    [("2.7.5", []), ("2.8.3", ["error"]), ("2.8.8", []), ("2.8.99", []), ("2.9.0", ["error"]), (None, ["warning"])],
)
def test_a_patch_that_fails_only_on_a_hook(flux, expected):
    files = patched("/metadata/labels/team", flux)
    files["apps/web.yaml"] = files["apps/web.yaml"].replace("value: {}", "value: shop")
    assert severities(files) == expected


@pytest.mark.parametrize("flux", ["2.8.8", None])
def test_a_patch_that_fails_either_way_is_an_error(flux):
    assert severities(patched("/absent/field", flux)) == ["error"]


def test_a_stated_strategy_holds_whatever_the_version():
    assert severities(patched("/data/x", None, "postRenderStrategy: combined")) == ["error"]


def test_a_hook_that_may_or_may_not_be_patched_is_not_judged():
    files = patched("/binaryData", None)
    assert {each.name: each.in_doubt for each in release_in(files).objects} == {"web": False, "hook": True}
    assert any("hooks were not checked" in each for each in gaps(check(files)))
