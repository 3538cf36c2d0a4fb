"""The study file: its keys, what they resolve to, and the commands that start and check one."""
