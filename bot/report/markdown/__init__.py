"""A report as GitHub's Markdown, in which an author's text stays text."""
