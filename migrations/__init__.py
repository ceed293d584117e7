"""Schema upgrades, shipped in the wheel."""
