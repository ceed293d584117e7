"""Linear models: terms, least squares, priors and averaging, and the analysis of variance."""
