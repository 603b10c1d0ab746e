"""The web routes, the queue, the worker and the set-up page."""
