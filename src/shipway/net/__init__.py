"""HTTP requests, downloads and uploads."""
