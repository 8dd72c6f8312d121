"""Finding the subject in every frame."""
