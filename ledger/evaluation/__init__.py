"""Evaluates a `FormulaGraph` for a plan's inputs, in memory. It does no file I/O, and the caller supplies the graph."""
