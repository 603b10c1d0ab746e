"""What the API server refuses to change in an object that exists."""
