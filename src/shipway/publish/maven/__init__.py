"""Publish to a Maven repository."""
