"""The Common Expression Language, as Kubernetes runs it in policies and in the rules of a CRD.

It checks no types beforehand. It compares lists in order, also where a CRD declares them to be sets, and a string's
`format` has only `%s` and `%d`. An expression that is nested 32 deep is not run, since the parser refuses it.
"""
