"""What a change removes and updates, what is at stake, and which line does it."""
