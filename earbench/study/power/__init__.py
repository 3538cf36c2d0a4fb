"""How many listeners a study needs."""
