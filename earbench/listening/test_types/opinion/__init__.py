"""Opinion scores: sounds that are rated one at a time, after ITU-T P.800, P.808 and P.835."""
