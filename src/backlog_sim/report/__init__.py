"""Results for people and for other programs: terminal, JSON, JUnit and HTML."""
