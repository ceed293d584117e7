"""Methods that validate single surfaces out of fold, and combine them."""
