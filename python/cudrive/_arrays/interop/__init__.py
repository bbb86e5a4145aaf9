"""Working with other libraries: lending and borrowing arrays, and calling cuBLAS."""
