"""One listener's way through the tests, and the files that keep it."""
