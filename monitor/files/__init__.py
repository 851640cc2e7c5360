"""Events from CSV, JSON Lines, Parquet and Excel files."""
