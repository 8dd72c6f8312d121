"""Motion for synthetic bodies: gaits, improvised actions, random poses and paths."""
