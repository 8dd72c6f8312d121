"""The network that finds named joints."""
