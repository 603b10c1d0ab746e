"""TEMPORARY."""

from bot.core.rules.shared.sops import SOPS, lacks_decryption

__all__ = ["SOPS", "lacks_decryption"]
