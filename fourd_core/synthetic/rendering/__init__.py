"""Pictures of synthetic bodies, clean or with domain randomisation."""
