"""Plans for questions that need more than a path from one name."""
