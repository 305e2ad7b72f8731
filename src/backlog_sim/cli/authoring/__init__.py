"""A spec author's tools: finding out what a scenario does, and writing that into its file."""
