"""The tasks: `table.py` lists them with their options, and each has a module that does it."""
