"""Checks a lab PC, and says how to mend what it finds."""
