"""What rules and reports ask of a cluster: which objects it holds, and how a change alters them."""
