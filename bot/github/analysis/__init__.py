"""From a job's commits to a report, in a process of its own."""
