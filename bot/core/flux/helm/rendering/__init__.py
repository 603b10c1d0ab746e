"""Runs helm and the post-renderers on a chart, and works out what a failure means."""
