"""Publish to a NuGet feed."""
