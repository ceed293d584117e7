"""Factor screening: which settings matter, on a process of any shape."""
