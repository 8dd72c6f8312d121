"""Everyday actions with their names: written as key poses, or found in the motion library."""
