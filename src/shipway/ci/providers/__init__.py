"""The CI services whose files Shipway writes."""
