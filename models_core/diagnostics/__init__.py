"""The statistics that a quality engineer reads a fit by."""
