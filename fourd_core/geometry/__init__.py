"""Meshes, cameras, crops and animation: values and pure functions, with no files and no models."""
