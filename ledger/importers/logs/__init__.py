"""Training logs, and what they say about a running job."""
