"""Readers of the files that amplifiers and eye trackers write."""
