"""What a worker process does: jobs, and the chores beside them."""
