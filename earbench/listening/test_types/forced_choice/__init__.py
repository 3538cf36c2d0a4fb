"""Forced choice: ABX and n intervals, at fixed settings or with a staircase."""
