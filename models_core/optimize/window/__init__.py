"""The operating window: the largest box of settings within which conformance holds."""
