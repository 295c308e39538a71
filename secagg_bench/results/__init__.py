"""Stored results: the store, the table and merging. Nothing here runs a cell."""
