"""From files or scenes to the rows of a table of scores."""
