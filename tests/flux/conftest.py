from tests.hosts import hosts  # noqa: F401
