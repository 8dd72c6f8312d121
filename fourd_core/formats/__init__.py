"""Files to typed values and back."""
