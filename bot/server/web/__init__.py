"""What the web process serves: webhooks, health, metrics and the set-up page."""
