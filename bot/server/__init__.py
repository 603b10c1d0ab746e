"""The App's processes. `serve` starts them; `web` adds to `jobs`, and `workers` take from it."""
