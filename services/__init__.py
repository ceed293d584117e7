"""Datasets, jobs, models and keys, on the database."""
