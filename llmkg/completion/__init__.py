"""Predict missing facts: signals describe candidates, and one ranker combines them."""
