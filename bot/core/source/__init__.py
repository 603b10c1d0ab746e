"""Files of a directory or a commit, YAML with positions, and text edits."""
