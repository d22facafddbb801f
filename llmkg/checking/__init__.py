"""Check given facts, and find the errors among a graph's own."""
