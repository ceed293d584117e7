"""Analysis kinds: one request type, one result type and one pure function each."""
