"""The seams on a real operating system."""
