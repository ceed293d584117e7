"""Regions, objectives and the search for the best setting."""
