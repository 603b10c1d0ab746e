"""Finds the work that no webhook announced: GitHub never resends one, and an App need not have any."""
