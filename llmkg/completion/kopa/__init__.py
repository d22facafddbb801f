"""KoPA: a language model that reads a fact's structural embeddings before its words."""
