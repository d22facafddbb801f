"""Language models behind an OpenAI-style HTTP API."""
