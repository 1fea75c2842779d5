"""Reading a log from a table: a text file, a Parquet file or a DataFrame."""
