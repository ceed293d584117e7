"""The response model: a scale, a surface and an error structure."""
