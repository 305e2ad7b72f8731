"""What an agent sees of the table."""
