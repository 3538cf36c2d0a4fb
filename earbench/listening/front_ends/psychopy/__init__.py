"""What the listener sees. Only `window` touches PsychoPy; each screen is plain state, shapes and input."""
