"""Each study prints, as Markdown, a table that the docs quote: `python -m benchmarks.studies.NAME`."""
