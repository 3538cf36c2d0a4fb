"""A study's real devices, recorded on a manikin."""
