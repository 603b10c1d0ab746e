"""What only the API server's own validation refuses: `checks` finds it, and the rules place and fix it."""
