"""How unlikely each thing is. A reading of the document costs the sum, and the cheapest reading wins.

`SHIFT` is the unit to compare with: what costs less never justifies an edit on its own, and only chooses between edits.
"""

# The mistake itself.
SHIFT = 10.0
"""A run of lines that moved together."""
SAME_SHIFT_AGAIN = 7.0
"""Another run, by the same amount, in the same collection."""
PER_COLUMN = 0.1
PER_LINE = 0.01
PER_SIBLING = 0.2
CHILDREN_LEFT_BEHIND = 0.1
RAGGED_RUN = 2.0
"""A run that goes on past its parent's end, or beyond a blank line."""
REPARENTED = 1.5
"""A line that looked right where it was is given another parent."""
TAB_WIDTH = 1.0
"""A tab stands for one step; for each degree that it is less usual than that, or differs from the tab before."""

# The shape of the result.
ODD_STEP = 4.5
"""A step, list offset or gap after a dash that the file uses nowhere else."""
INDENTED_ROOT = 12.0
"""The top level stands right of some other line."""
EMPTY_PARENT = 4.0
EMPTIED_PARENT = 13.0
"""An empty parent just above a symptom."""
EMPTIED_PARENT_MOVED = 1.5
"""Such a parent more likely lost its children than moved to their column."""
REPEATED_KEY = 8.0
"""Once for a mapping: one paste, lost dash or lost `---` repeats many keys."""
STRANDED = 1.0
"""A scalar left behind when the siblings above it went back under an empty parent."""
STRANDED_ALONE = 3.0
"""The same, in a mapping that holds no other scalar."""
MIRROR = -1.5
"""A mapping with the very keys of the one before it."""
PARALLEL = -0.8
"""A run whose first child has the name of a child of the sibling above."""
UNFAMILIAR = 1.2
"""A key that the file uses elsewhere, but never under this parent or beside this neighbour."""

# The schema.
VIOLATION = 6.0
SYMPTOM = 17.0
"""A violation that the caller asks about."""
MISSING = 17.0
"""A required key that is absent."""
UNCHECKED = 1.0
"""A run that lands where the schema takes any key."""

# Text.
SWALLOWED = 12.0
"""A key or a list item read as part of a scalar."""
SWALLOWED_BY_YAML = 3.0
"""The same, where the text is full of keys anyway."""
SPILLED = 3.0
"""A line of a block scalar read as a key or a list item."""
UNEVEN_TEXT = 1.0
"""A moved line of text that is out of line with its neighbour."""
LONE_VALUE = 4.0
"""A scalar on the line below its key."""

# The rival explanation: the line is mistyped, and no indentation will cure it.
MISTYPED_KEY = 5.0
"""It begins with a key that belongs there, or is a template's action."""
MISTYPED = 16.0

CLEAR_LEAD = 9.0
"""How much cheaper than every other reading a repair must be to count as the only one."""
