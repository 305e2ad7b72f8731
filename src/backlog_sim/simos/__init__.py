"""One execution's world: actors, virtual time, fake processes and files, and the seams over them."""
