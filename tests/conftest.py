"""No test contacts a host that it did not start, or shares a cache with the user."""

import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def _kept_to_themselves(tmp_path_factory):
    os.environ.update(PREFLUX_OFFLINE="1", PREFLUX_CACHE_DIR=str(tmp_path_factory.mktemp("cache")))
