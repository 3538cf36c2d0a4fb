"""Trains the networks of `dnn` and `nerve_aid`. Only this package needs torch."""
