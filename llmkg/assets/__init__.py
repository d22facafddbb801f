"""The top-level prompts, retrieval and adapters folders install under this package."""
