from tests.github.bench import author, bench  # noqa: F401
from tests.standin.world import world  # noqa: F401
