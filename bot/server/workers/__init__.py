"""What a worker process does with its jobs."""
