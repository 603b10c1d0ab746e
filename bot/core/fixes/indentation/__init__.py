"""Finds the lines of a document whose indentation slipped. `search.repairs` is the way in."""
