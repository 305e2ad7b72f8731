"""Generated scenarios: Hypothesis strategies, a hunt that uses them, and a state machine."""
