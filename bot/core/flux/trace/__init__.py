"""From a rendered field back to the line that set it."""
