"""Fixes for the fields of one object that `validate` finds fault with."""
