"""A guess at an object's namespace."""
