"""One resumable loop, and a recipe for each shipped weight file."""
