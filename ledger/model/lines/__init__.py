"""Declarations that phases and overheads share: line attributes and training methods."""
