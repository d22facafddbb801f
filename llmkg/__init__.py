"""Reason over a knowledge graph with a language model."""

from llmkg.api import KnowledgeGraph, load
from llmkg.errors import GraphFileError, InputError, LlmkgError, ModelError, StoreError

open = KnowledgeGraph

__all__ = [
    "GraphFileError",
    "InputError",
    "KnowledgeGraph",
    "LlmkgError",
    "ModelError",
    "StoreError",
    "load",
    "open",
]
