"""Showing progress, and ending well on an interrupt or an error of the system."""
