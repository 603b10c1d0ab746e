"""Dangers that only a comparison with the base shows."""
