"""Runs users' code in processes of its own, and finds out what it loads."""
