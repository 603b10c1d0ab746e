"""A values file that reaches a HelmRelease through a generated ConfigMap."""

import pytest

from bot.core.rules.registry import DOCS
from tests.repos import check, cluster, found, places
from tests.rules.test_examples import MARK, example
from tests.saved.forms import FORMS

CHART = example(MARK.sub("", DOCS["chart-failed"]), "Bad", {})
GENERATOR = """\
namespace: default
resources: [web.yaml]
configMapGenerator:
  - {name: web, files: [values.yaml], options: {disableNameSuffixHash: true}}
"""


def with_values(data, more=""):
    release = (
        CHART["apps/web.yaml"].partition("  values:")[0]
        + f"  valuesFrom:\n    - {{kind: ConfigMap, name: web{more}}}\n"
    )
    return (
        cluster() | CHART | {"apps/web.yaml": release, "apps/kustomization.yaml": GENERATOR, "apps/values.yaml": data}
    )


@pytest.mark.parametrize("form", ["crlf", "bom"])
def test_a_wrong_value_is_found_at_its_line(form):
    assert found(with_values(FORMS[form]("owner: Zoë\nimage: nginx\n"))) == ["error chart-failed apps/values.yaml:2"]


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_values_that_are_not_utf_8_never_reach_the_release(encoding):
    data = "owner: Zoë\nimage: {name: nginx}\n".encode(encoding)
    findings = check(with_values(data)).findings
    assert places(findings) == ["error missing-reference apps/web.yaml:11"]
    assert "UTF-8" in str(findings[0].help)
    assert found(with_values(data, ", optional: true")) == ["error chart-failed charts/web/templates/settings.yaml:6"]
