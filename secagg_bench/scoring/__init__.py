"""Scores: the only code that reads the truth."""
