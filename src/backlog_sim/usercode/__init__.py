"""Users' own code under simulation: `explore`, and the `World` that it hands to their function."""
