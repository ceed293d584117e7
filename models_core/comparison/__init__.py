"""Methods side by side on one response."""
