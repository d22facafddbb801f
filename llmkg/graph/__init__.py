"""Facts, plans, and the stores that hold and run them."""
