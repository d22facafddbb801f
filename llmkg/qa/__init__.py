"""Question answering: link names, search for a plan, run it."""
