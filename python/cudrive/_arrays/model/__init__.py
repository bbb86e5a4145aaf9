"""What an array is: dtypes, layouts, memory, and the tables of operations."""
