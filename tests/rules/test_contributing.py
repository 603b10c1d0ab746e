"""The examples in CONTRIBUTING.md work, as the page gives them."""

import re
from pathlib import Path

import pytest

from bot.core.analysis import checks
from bot.core.kube.products import table as products
from bot.core.rules.references import table
from bot.core.rules.references.table import row as rows
from bot.core.rules.registry import WHY
from tests.charts.releases import holder, local
from tests.repos import check, cluster, fixed, found, manifest
from tests.rules.references.manifests import apps, release, source
from tests.rules.test_examples import MARK, marks, repositories

PAGE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
ROW, PRODUCT, RULE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def service(name="storefront"):
    return manifest("Service", name, body="spec:\n  ports: [{name: https, port: 443}]\n")


def api(backend):
    """The backend is on line 10."""
    body = "spec:\n  group: example.com\n  version: v1\n  groupPriorityMinimum: 100\n  versionPriority: 100\n"
    body += f"  service: {{name: {backend}, namespace: default}}\n"
    return manifest("APIService", "v1.example.com", None, body, "apiregistration.k8s.io/v1")


def chart(spec="", **templates):
    """Its HelmRelease is apps/web.yaml, in which `spec` starts on line 13."""
    return local(spec, {f"templates/{name}.yaml": text for name, text in templates.items()})


SWITCHED = f"{{{{ if .Values.exposed }}}}\n{service()}{{{{ end }}}}\n"
FROM_VALUES = api(' "{{ .Values.backend }}" ')
# Each has the head, and the base if it needs one.
TRIALS = {
    "A typo of a Service in Git": (apps(service=service(), api=api("storefrnot")), None),
    "An absent Service": (apps(service=service(), api=api("billing")), None),
    "A Service that a chart renders": (chart(service=service()) | apps(api=api("storefront")), None),
    "A chart that is not rendered": (apps(charts=source(), release=release(), api=api("storefront")), None),
    "A Service in a broken file": (apps(service=service() + "bad: [\n", api=api("storefront")), None),
    "A typo in an APIService from a chart": (
        chart("values:\n  backend: storefrnot", api=FROM_VALUES) | apps(service=service()),
        None,
    ),
    "A typo of a chart's Service": (chart(service=service()) | apps(api=api("storefrnot")), None),
    "A change that drops the chart's Service": tuple(
        chart(f"values: {{exposed: {exposed}}}", service=SWITCHED) | apps(api=api("storefront"))
        for exposed in ("false", "true")
    ),
}
EXPECTED = {
    "A typo of a Service in Git": "error, with a fix",
    "An absent Service": "warning",
    "A Service that a chart renders": "nothing",
    "A chart that is not rendered": "nothing",
    "A Service in a broken file": "nothing",
    "A typo in an APIService from a chart": "error at the value, with a fix",
    "A typo of a chart's Service": "error, with a fix",
    "A change that drops the chart's Service": "error at the APIService",
}


def missing(files, base=None):
    return [each for each in found(files, base) if "missing-reference" in each]


class TestReferenceRow:
    @pytest.fixture(autouse=True)
    def _with_the_row(self, monkeypatch):
        row = eval(ROW, vars(rows))
        monkeypatch.setattr(table, "REF_FIELDS", (*table.REF_FIELDS, row))

    @pytest.mark.parametrize("trial", TRIALS)
    def test_the_row_alone_gives_the_verdict_the_line_and_the_fix(self, trial):
        (head, base), expected = TRIALS[trial], EXPECTED[trial]
        place = "apps/web.yaml:14" if "at the value" in expected else "apps/api.yaml:10"
        severity = re.match(r"\w+", expected)[0]
        broken = ["yaml-syntax"] if "broken" in trial else []

        findings = check(head, base).findings

        ours = [f"{each.severity} {each.path}:{each.line}" for each in findings if each.rule == "missing-reference"]
        assert ours == ([] if expected == "nothing" else [f"{severity} {place}"])
        assert [each.rule for each in findings if each.rule != "missing-reference"] == broken
        if "with a fix" in expected:
            path = place.partition(":")[0]
            assert fixed(head) == {path: head[path].replace("storefrnot", "storefront")}

    def test_a_typo_is_a_warning_beside_a_chart_that_is_not_rendered(self):
        files = apps(charts=source(), release=release(), service=service(), api=api("storefrnot"))
        assert missing(files) == ["warning missing-reference apps/api.yaml:10"]

    def test_a_chart_that_no_longer_renders_removes_nothing(self):
        base = chart(service=service()) | apps(api=api("storefront"))
        assert missing(base | chart(service="{{ fail 'no' }}"), base) == []

    def test_a_removed_release_takes_its_service_along(self):
        base = chart(service=service()) | apps(api=api("storefront"))
        assert missing(base | {"apps/web.yaml": None}, base) == ["error missing-reference apps/api.yaml:10"]

    def test_a_suspended_release_only_warns(self):
        files = chart("values:\n  backend: storefrnot\nsuspend: true", api=FROM_VALUES) | apps(service=service())
        assert missing(files) == ["warning missing-reference apps/web.yaml:14"]

    def test_a_value_from_a_config_map_is_reported_there(self):
        values = holder("ConfigMap", "settings", "backend: storefrnot\n")
        files = chart("valuesFrom: [{kind: ConfigMap, name: settings}]", api=FROM_VALUES)
        files |= apps(service=service(), values=values)
        assert missing(files) == ["error missing-reference apps/values.yaml:8"]
        assert fixed(files) == {"apps/values.yaml": values.replace("storefrnot", "storefront")}

    def test_a_value_from_a_secret_is_not_shown(self):
        values = holder("Secret", "settings", "backend: hunter2-backend\n")
        files = chart("valuesFrom: [{kind: Secret, name: settings}]", api=FROM_VALUES) | apps(values=values)
        [finding] = check(files).findings
        assert finding.rule == "missing-reference"
        assert "hunter2" not in repr(finding)


def test_the_product_is_a_row_of_the_table():
    assert eval(f"{{{PRODUCT}}}", vars(products)).items() <= products.PRODUCTS.items()


class TestWorkedRule:
    @pytest.fixture(autouse=True)
    def doc(self, monkeypatch):
        module = {}
        exec(RULE, module)
        rule = module["RULE"]
        monkeypatch.setattr(checks, "RULES", (*(each for each in checks.RULES if each.name != rule.name), rule))
        monkeypatch.setitem(WHY, rule.name, rule.why)
        return module["__doc__"]

    def test_its_examples_hold(self, doc):
        _, bad, good = repositories(MARK.sub("", doc))
        assert {(each.path, each.line, each.severity, bool(each.fix)) for each in check(bad).findings} == marks(doc)
        assert marks(doc)
        assert bad | fixed(bad) == good
        assert found(good) == []

    def test_it_sees_the_objects_of_charts(self, doc):
        _, bad, _ = repositories(MARK.sub("", doc))
        template = bad["apps/web.yaml"].replace("replicas: 2", "replicas: {{ .Values.replicas }}")
        files = bad | chart("values:\n  replicas: 2", web=template)
        assert found(files) == ["error shared-claim apps/web.yaml:14"]
        assert fixed(files) == {"apps/web.yaml": files["apps/web.yaml"].replace("replicas: 2", "replicas: 1")}

    def test_an_unknown_number_proves_nothing(self, doc):
        _, bad, _ = repositories(MARK.sub("", doc).replace("replicas: 2", "replicas: ${REPLICAS}"))
        assert found(bad | cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")) == []


def test_the_worked_examples_are_not_in_the_product():
    assert eval(ROW, vars(rows)).holder not in {holder for row in table.REF_FIELDS for holder, _ in row.fields}
    assert re.search(r'Rule\("(.+?)"', RULE)[1] not in WHY
