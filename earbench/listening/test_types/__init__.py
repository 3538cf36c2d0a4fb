"""The kinds of listening test."""
