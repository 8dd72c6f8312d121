"""The rig of any subject, with bones that are found from its motion."""
