"""Checks each commit of a history as if it were a pull request, and follows every error until its repair."""
