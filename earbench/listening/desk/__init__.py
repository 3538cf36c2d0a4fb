"""The experimenter's side of a session."""
