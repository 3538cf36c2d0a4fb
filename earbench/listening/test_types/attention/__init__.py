"""Selective attention: one of two talkers is followed, in babble."""
