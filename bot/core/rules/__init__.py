"""One rule, one file: its docs, its check and its candidate fixes."""
