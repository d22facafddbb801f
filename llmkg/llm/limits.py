"""Refuse a prompt that a model cannot read."""

from llmkg.errors import QuestionError

SHORTEN = "Shorten the question, or choose a model with a longer context."


def check_length(tokens: int, context: int) -> None:
    if tokens > context:
        raise QuestionError(
            f"The prompt has {tokens:,} tokens, and the model reads {context:,} at most. {SHORTEN}"
        )
