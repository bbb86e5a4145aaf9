"""Building the wheels that are shipped, and proving them."""
