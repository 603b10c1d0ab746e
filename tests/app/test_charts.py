"""A chart bump, through the App, with the chart on a real host."""

import pytest

from demo.server import Server
from tests.charts.releases import published
from tests.hosts import Hosts, chart_files

SCHEMA = {"values.schema.json": '{"properties": {"replicas": {"type": "integer"}}}'}


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as hosts:
        web, registry = hosts.web(), hosts.registry()
        web.add_chart(chart_files("web", "1.0.0"))
        urls = {
            "up": web.add_chart(chart_files("web", "2.0.0", SCHEMA)),
            "down": registry.push_chart(chart_files("web", "2.0.0", SCHEMA)),
        }
        environment = hosts.environment()
        registry.stop()
        yield urls, environment


@pytest.fixture(scope="module")
def server(github, repositories, tmp_path_factory):
    server = Server(github, tmp_path_factory.mktemp("server"))
    del server.environment["PREFLUX_OFFLINE"]
    server.environment |= repositories[1]
    with server:
        yield server


def bump(author, url):
    def at(version):
        files = published(url, version, "values:\n  replicas: two")
        return {path.replace("apps/", "workloads/"): text for path, text in files.items() if path.startswith("apps/")}

    author.commit_to_main(at("1.0.0"))
    return author.open_pull(at("2.0.0"))


def test_a_bump_that_breaks_the_schema_gets_a_comment_on_the_version_that_points_to_the_value(
    server, author, repositories
):
    pull = bump(author, repositories[0]["up"])

    assert server.verdict(author, pull)["conclusion"] == "failure"
    (comment,) = pull.comments
    assert (comment["path"], comment["line"]) == ("workloads/web.yaml", 11)
    assert "`replicas` is set at `workloads/web.yaml:14`" in comment["body"]


def test_a_registry_that_is_down_does_not_block_and_the_check_says_so(server, author, repositories):
    run = server.verdict(author, bump(author, repositories[0]["down"]))

    assert run["conclusion"] == "neutral"
    assert "touches HelmRelease `web`, but the chart was not rendered" in run["output"]["summary"]
