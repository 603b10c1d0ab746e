"""The checks of each built-in kind. `table` lists them."""
