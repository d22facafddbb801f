"""Entity linking: which nodes of a graph a question names."""
