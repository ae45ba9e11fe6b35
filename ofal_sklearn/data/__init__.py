"""X and y in, results out; the pool and its labels; tables and image folders."""
