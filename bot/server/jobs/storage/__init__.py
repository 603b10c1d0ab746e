"""Where the queue is kept: an SQLite file for one machine, Redis for many."""
