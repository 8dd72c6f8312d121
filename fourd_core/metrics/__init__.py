"""Scores for mesh sequences and masks."""
