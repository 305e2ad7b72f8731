"""Cases with the results that the reference model allows, for unit tests in any language."""
