"""What the commands other than `check` work out."""
