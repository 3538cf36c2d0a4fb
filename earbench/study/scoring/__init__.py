"""A study's objective scores and measurements."""
