"""Bodies to render: the data folder's people and animals, and procedural creatures."""
