"""Writing a graph to files from which the readers make it again."""
