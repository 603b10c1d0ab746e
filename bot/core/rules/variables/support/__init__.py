"""Uses of variables in an object's text."""
