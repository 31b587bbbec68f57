"""Publish to a release page on GitHub or Gitea."""
