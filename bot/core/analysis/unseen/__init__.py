"""What was examined, and what was not."""
