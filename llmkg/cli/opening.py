"""From a command's options to an open graph."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import llmkg
from llmkg.cli.terminal import Terminal
from llmkg.graph.labels import distinct_labels
from llmkg.graph.readers.options import ReadOptions
from llmkg.settings import Settings


def opened(graph: str | Path, options: Namespace, terminal: Terminal) -> llmkg.KnowledgeGraph:
    own = chosen(options)
    return llmkg.open(graph, workspace=options.workspace, progress=terminal.progress, **own)


def chosen(options: Namespace) -> dict[str, Any]:
    names = {field.name for field in (*fields(Settings), *fields(ReadOptions))}
    return {name: value for name, value in vars(options).items() if name in names}


def labels_of(graph: llmkg.KnowledgeGraph) -> dict[str, str]:
    return distinct_labels(graph.graph.relations())


def taken_recipe(options: Namespace) -> str:
    """Where a command trains, --adapter names a recipe, and not an adapter to run."""
    recipe, options.adapter = options.adapter, None
    return str(recipe or "")
