"""Reason over a knowledge graph with a language model."""

from llmkg.api import KnowledgeGraph, load
from llmkg.errors import (
    DatabaseError,
    GraphFileError,
    InputError,
    LlmkgError,
    ModelError,
    QuestionError,
    StoreError,
)

open = KnowledgeGraph

__all__ = [
    "DatabaseError",
    "GraphFileError",
    "InputError",
    "KnowledgeGraph",
    "LlmkgError",
    "ModelError",
    "QuestionError",
    "StoreError",
    "load",
    "open",
]
