"""The example data and requests, which ship in the wheel."""
