"""The analysis core: trees in, a report out."""
