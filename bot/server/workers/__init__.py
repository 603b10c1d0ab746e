"""What a worker process does: jobs, and periodic tasks."""
