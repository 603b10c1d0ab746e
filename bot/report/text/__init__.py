"""Each command's result for a terminal. Colours are ANSI codes, which `click.echo` drops from a pipe."""
