"""The checks of each built-in kind. `table` is the way in."""
