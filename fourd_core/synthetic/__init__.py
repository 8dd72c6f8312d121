"""Procedural creatures, and filming any animated mesh."""
