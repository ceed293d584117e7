"""Response surfaces: each file holds one spec and the surface that it fits."""
