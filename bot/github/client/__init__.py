"""GitHub's REST API, and the right to call it."""
