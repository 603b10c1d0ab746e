"""What GitHub shows now, and the marks by which the App knows its own."""
