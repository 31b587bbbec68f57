"""Publish to a Python package index."""
