"""Phase inversion: speech and noise told apart at the output of a processor or a device."""
