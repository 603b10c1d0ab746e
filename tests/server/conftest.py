import pytest

from benchmarks.soak.machines import Redis
from bot.server.jobs.queue import Queue
from tests.standin.world import world  # noqa: F401


@pytest.fixture(scope="module")
def _redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


@pytest.fixture
def redis(_redis_server):
    _redis_server.client.flushall()
    return _redis_server


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    """Each call gives the one queue as another process would have it."""
    url = request.getfixturevalue("redis").url if request.param == "redis" else None
    Queue.prepare(tmp_path, url)
    return lambda: Queue(tmp_path, url)
