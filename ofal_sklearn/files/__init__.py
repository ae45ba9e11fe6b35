"""Tables, folders and archives as people save them, and the CSV files written back."""
