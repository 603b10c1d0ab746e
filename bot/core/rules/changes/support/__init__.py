"""What a change removes and updates, which data is at risk, and which line does it."""
