"""One queue for all that a person decides."""
