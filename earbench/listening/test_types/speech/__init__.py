"""What the tests with lists of words or sentences share."""
