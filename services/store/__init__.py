"""Everything that is kept in the database. Functions take the connection of the caller's transaction."""
