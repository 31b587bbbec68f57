"""Shipway beside the pipelines that it replaces. Run by `nox -s bench`; docs/speed.md has the method."""
