"""Spares the clusters that a change cannot affect."""
