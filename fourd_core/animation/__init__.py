"""What is done to a finished motion: trims, the floor, loops and retargeting."""
