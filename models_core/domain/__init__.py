"""The words that every method shares: tables, factors, responses, notices."""
