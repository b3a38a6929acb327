"""Summaries of the request, and the plan's metadata and settings."""
