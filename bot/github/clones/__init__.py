"""The bare repositories into which commits are fetched."""
