"""What comes after a fit: checking it against new runs, and choosing more."""
