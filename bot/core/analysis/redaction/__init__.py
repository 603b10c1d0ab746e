"""Keeps the values of Secrets from view: in any text, in the lines of a file, and in rendered objects."""
