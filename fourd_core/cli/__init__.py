"""The `fourd` command."""
