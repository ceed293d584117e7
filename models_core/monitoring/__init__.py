"""New parts, checked against a fitted model."""
