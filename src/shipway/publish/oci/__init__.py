"""Publish to a container registry."""
