"""Rules: what they are, and how they are mined, measured and applied."""
