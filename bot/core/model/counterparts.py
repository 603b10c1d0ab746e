"""The old name of `paired_clusters`."""

from bot.core.model.change import paired_clusters as counterparts

__all__ = ["counterparts"]
