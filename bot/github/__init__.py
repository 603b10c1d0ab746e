"""Talking to GitHub: authentication, fetching, and the plan of a review."""
