"""The invariants and the model check. They read events, never a table's insides."""
