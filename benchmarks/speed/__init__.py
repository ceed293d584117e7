"""One module for each group of timings."""
