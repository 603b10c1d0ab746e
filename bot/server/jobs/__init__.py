"""The queue: the jobs that have not ended, and who is at work on them."""
