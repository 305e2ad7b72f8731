"""How large a scenario file may be, and what it may expand to."""

FILE_BYTES = 1 << 20
DEPTH = 32
VALUES = 50_000
"""In one case, with aliases and `$name` written out. A hundred characters of text count as one more."""
ENTRIES = {"cases": 1_000, "actors": 1_000, "backlogs": 100}
"""In each of these sections."""
MEMBERS = 5_000
"""The commands and delegated runs of one case. The cost of checking them grows with their square."""
VALUES_IN_ALL_CASES = 500_000
TEXT_BYTES = 64 << 20
"""All that a file writes or expects, over all its cases, with `times` written out."""
TREE = 32
"""The processes in one command's tree."""
NAME = 200
NUMBER = 10**12
REGEX_SIZE = 1_000
"""All of a file's distinct regular expressions, by `regexes.size_of`."""
REGEX_WORK = 100_000_000
"""The size of one expression, times the bytes of output that it may have to search."""
UNORDERED = 100
RETRIES = 1_000


def too_many(section: str) -> str:
    return f"more than the limit of {ENTRIES[section]:,} {section}"


def weight_of(text: str) -> int:
    """What one value counts for against `VALUES`."""
    return 1 + len(text) // 100
