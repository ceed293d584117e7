"""Pure numerics: no web, database, queue or plotting library."""
