"""A rig's texture, from the frames that show each texel."""
