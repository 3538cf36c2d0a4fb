"""Many scores at once: spread over workers, saved as they come, and resumed."""
