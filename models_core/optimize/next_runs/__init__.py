"""The runs that will most improve the choice of setting."""
