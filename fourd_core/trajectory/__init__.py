"""Placing meshes: their turn and size."""
