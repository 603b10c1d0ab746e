"""What the API server holds against a chart's objects, and which line to blame for a release's fault."""
