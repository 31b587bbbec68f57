"""Deps from conda channels."""
