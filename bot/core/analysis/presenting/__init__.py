"""From findings to what an author sees: the head's lines, whole-line edits, and no Secret's value."""
