"""Fetches what a repository names elsewhere: Git repositories, OCI artifacts, charts and files."""
