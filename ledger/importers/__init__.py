"""Readers for the records of a running programme: training logs and billing exports."""
