"""How calls and their results are spelled in JSON: by adapters, and in histories."""
