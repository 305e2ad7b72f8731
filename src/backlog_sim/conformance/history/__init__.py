"""What was seen of one real run, and whether the reference model can explain it."""
