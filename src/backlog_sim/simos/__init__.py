"""A simulated operating system: processes, signals and files. It imports only the engine."""
