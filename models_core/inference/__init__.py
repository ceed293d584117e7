"""The fitted process and the law of a future part."""
