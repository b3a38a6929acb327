"""The schedule: start and end days of the lines and stages."""
