"""A fault that follows from a deleted value shows that deletion, and not the chart's version."""

import pytest

from tests.charts.releases import config, holder, local
from tests.repos import check

BY_TEMPLATE = config('host: {{ required "set a host" .Values.host }}')
BY_SCHEMA = config("host: a{{ .Values.host }}") | {"values.schema.json": '{"required": ["host"]}'}


@pytest.mark.parametrize("chart", [BY_TEMPLATE, BY_SCHEMA])
def test_deleted_value_is_shown(chart):
    (finding,) = check(local("values:\n  a: 1", chart), local("values:\n  a: 1\n  host: shop", chart)).errors
    assert (finding.deletion.path, finding.deletion.lines) == ("apps/web.yaml", ("    host: shop",))


def test_no_deletion_is_blamed_where_another_value_changes_too():
    chart = config('a: {{ required "set a" .Values.a }}')
    (finding,) = check(local('values:\n  a: ""', chart), local("values:\n  a: x\n  b: x", chart)).errors
    assert finding.deletion is None


def test_deleted_value_of_a_secret_is_masked():
    files = local("valuesFrom: [{kind: Secret, name: login}]", BY_SCHEMA)
    before, after = ({"apps/login.yaml": holder("Secret", "login", it)} for it in ("a: 1\nhost: vault\n", "a: 1\n"))
    (finding,) = check(files | after, files | before).errors
    assert finding.deletion.path == "apps/login.yaml"
    assert "vault" not in repr(finding)
