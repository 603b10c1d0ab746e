"""What `preflux doctor` finds out about a repository and this machine."""
