"""No test contacts a host that it did not start, or shares a cache with the user. Property tests are seeded."""

import os

import pytest
from hypothesis import settings

from bot.core.analysis.presenting.present import Presenter
from bot.core.rules.registry import DOCS
from scripts.rules_page import has_fix, levels_of

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _kept_to_themselves(tmp_path_factory):
    os.environ.update(PREFLUX_OFFLINE="1", PREFLUX_CATALOG="off")
    os.environ.update(PREFLUX_CACHE_DIR=str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True, scope="session")
def _held_against_the_table_of_rules():
    """No finding of any test may be an error, or have a fix, where docs/rules.md says that its rule has none."""
    present = Presenter.diagnostic

    def checked(self, group, *arguments, **options):
        shown = present(self, group, *arguments, **options)
        if shown.rule in DOCS:  # a test may add a rule of its own
            assert not group[0].fails or "error" in levels_of(shown.rule), f"{shown.rule}: see `beyond_example`"
            assert not shown.fix or has_fix(shown.rule), f"{shown.rule}: see `beyond_example`"
        return shown

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Presenter, "diagnostic", checked)
        yield
