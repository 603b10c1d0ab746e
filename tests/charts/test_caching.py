"""Whatever happens to a chart or its host, the cache changes no report."""

import pytest

from tests.charts.releases import TEMPLATE, config, gaps, local, published
from tests.hosts import chart_files, hosts  # noqa: F401
from tests.repos import check, places

BROKEN = config('{{ fail "no" }}')


@pytest.fixture
def faults(tmp_path):
    """Of the whole repository, and of a change that leaves its cluster alone: the findings, and the number of gaps."""

    def faults(files, **options):
        for trees in ((files | {"README.md": ""}, files), (files,)):
            cached, fresh = (check(*trees, cache=cache, **options) for cache in (tmp_path, None))
            assert cached == fresh
        return places(cached.findings), len(gaps(cached))

    return faults


def test_a_range_comes_to_mean_a_new_version(hosts, faults):  # noqa: F811
    web = hosts.web()
    files = published(web.add_chart(chart_files("web", "1.0.0")), "1.x")
    assert faults(files, access=hosts.access()) == ([], 0)

    web.add_chart(chart_files("web", "1.1.0", BROKEN))
    assert faults(files, access=hosts.access()) == (["error chart-failed apps/web.yaml:11"], 1)


def test_a_repository_goes_down_and_comes_back(hosts, faults):  # noqa: F811
    web = hosts.web()
    files = published(web.add_chart(chart_files("web", "1.0.0")), "1.x")

    for is_down in (True, False, True, False):
        web.routes = {"/charts/index.yaml": lambda handler: handler.answer(503)} if is_down else {}
        assert faults(files, access=hosts.access()) == ([], int(is_down))


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ({TEMPLATE: "{{ nosuch }}"}, f"chart-failed {TEMPLATE}:1"),
        ({"charts/web/templates/new/one.yaml": "{{ nosuch }}"}, "chart-failed charts/web/templates/new/one.yaml:1"),
        ({"prod.yaml": "greeting: 1"}, "invalid-values prod.yaml:1"),
        ({"later.yaml": "greeting: 1"}, "invalid-values later.yaml:1"),
    ],
)
def test_a_file_of_a_local_chart_is_edited_or_added(edit, fault, faults, tmp_path):
    chart = {"values.schema.json": '{"properties": {"greeting": {"type": "string"}}}'}
    listed = "valuesFiles: [prod.yaml, later.yaml]\nignoreMissingValuesFiles: true"
    files = local(chart=chart, chart_spec=listed) | {"prod.yaml": "greeting: hello"}

    assert faults(files) == ([], 0)
    assert check(files | edit, files, cache=tmp_path) == check(files | edit, files)
    assert faults(files | edit) == ([f"error {fault}"], 1)
