"""Simulated listeners. They get the same pages as people, and so never learn a condition's name."""
