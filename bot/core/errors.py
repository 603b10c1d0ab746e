"""The one way in which preflux says that it could not do its job."""


class PrefluxError(Exception):
    """preflux reached no verdict. The message is one sentence for a person, and may quote an author's text."""


class LimitError(PrefluxError):
    """The input passes a stated limit, and will in every run. Not one of time or memory, which vary with the load."""


class ExhaustedError(PrefluxError):
    """A program itself used up its memory or its time, as in an endless loop. A busy machine is not the cause."""
