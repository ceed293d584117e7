"""One module for each kind, named after it, with `view(request, result, model) -> View`."""
