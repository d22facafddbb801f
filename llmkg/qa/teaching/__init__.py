"""Teach a small model to read questions about one graph, with no examples."""
