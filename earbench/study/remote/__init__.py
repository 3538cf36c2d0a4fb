"""A study served to listeners' browsers."""
