"""Observe the files that a step's commands use, on Linux.

`supervisor` runs as a process of its own, so it and what it imports keep to the standard library's fastest modules.
"""
