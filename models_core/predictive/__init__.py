"""The posterior predictive distribution of a future part, and the stored model that gives it."""
