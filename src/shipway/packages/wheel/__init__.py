"""Wheels and sdists."""
