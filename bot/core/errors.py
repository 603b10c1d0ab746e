"""The one way in which preflux says that it could not do its job."""


class PrefluxError(Exception):
    """preflux reached no verdict. The message is one sentence for a person, and may quote an author's text."""


class BuildLimitError(PrefluxError):
    """One build is too large, too slow or too hungry for preflux."""
