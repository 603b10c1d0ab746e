"""The old name of `release_name`."""

from bot.core.model.side import release_name as release_of

__all__ = ["release_of"]
