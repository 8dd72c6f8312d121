"""Per-frame meshes to one textured, skinned mesh."""
