"""Gaussian processes: the algebra that Kriging, RBF, LS-SVR and factor screening share."""
