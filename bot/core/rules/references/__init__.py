"""Rules for what one object needs of another: that it exists, and that it may be used.

The strongest evidence of a mistake is that a reference resolved in the base. That takes a `change` hook, which is apart
from the `cluster` hook so that the latter's findings can be cached for one tree.
"""
