"""Reason over a knowledge graph with a language model."""
