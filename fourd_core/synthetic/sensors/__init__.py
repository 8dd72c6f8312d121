"""What colour and depth cameras do to a picture."""
