"""Which of the API server's refusals stand, and how to word and mend them."""
