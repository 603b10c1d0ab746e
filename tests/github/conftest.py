from tests.standin.world import world  # noqa: F401
