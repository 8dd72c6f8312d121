"""The recipes behind every door. Each reads top to bottom."""
