"""The rules of the audit, and what they need to know of an artifact."""
