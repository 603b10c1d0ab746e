"""Finds the lines of a document that are indented wrongly. `search.repairs` takes a `Scene`, and so does
`lost_parent.ParentSearch`.

A *row* is a line, apart from its indentation. A *reading* gives each row a column, and has a cost that says how
unlikely it is. A *run* is a block of rows that a reading moves by the same amount. A *symptom* is a row that an
error points at.

1. `outline` nests the rows as they are written, which shows where that makes no sense.
2. `scene` learns the file's habits, and picks the rows near the symptoms. Any other row moves with the one above it.
3. `readings` gives those rows columns by a beam search. It knows no key names, and asks the schema about each field.
4. `search` parses the cheapest readings, and checks them against the whole schema. A repair must beat the document as
   it stands and a line that is mistyped, so a key that is simply written twice gets none.

It has these limits:

- With no schema, a line halfway between two levels may belong to either. Both are offered, and neither is safe.
- With no schema and no empty parent, a key that was moved to where it repeats another counts as written twice.
- With no schema, the last child to have been moved out of a parent stays out if it has children of its own.
- A misspelt key just below a free-form mapping, such as `labels`, looks like a member that was moved out of it.
- A document that also has a syntax error of another kind gets no repair. Nor does one with faults all over some 2,000
  lines (750 in a very long document), such as a long file that is indented with tabs.
- Explicit keys (`? key`) are not understood.
"""
