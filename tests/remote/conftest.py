import pytest

from bot.core.disk_cache import DiskCache
from bot.core.remote.remote import Remote
from tests.hosts import hosts  # noqa: F401
from tests.internet import internet  # noqa: F401


@pytest.fixture
def remote(hosts, tmp_path):  # noqa: F811
    """Each call is a new analysis, with the same cache."""
    return lambda access=None, logins=False: Remote(access or hosts.access(logins), DiskCache(tmp_path / "store"))
