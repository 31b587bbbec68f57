"""Repeat an answer without working it out again, where all that went into it is provably the same.

`facts` and `replay` run before anything else is imported, so they keep to the standard library.
"""
