"""Critical-to-quality characteristics: the few measurements behind an outcome, in wide production data."""
