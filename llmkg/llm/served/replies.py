"""Read the parts that the replies of all these servers share."""

import math
from typing import Any

from llmkg.llm.served.client import Json


def log_probability(value: Any) -> float:
    if not value < 1e-3:  # This refuses NaN too, which a broken model gives.
        raise ValueError("not a log-probability")
    return max(float(value), -9999.0)


def likeliest(position: Json) -> dict[str, float]:
    """Read one position's top tokens, in the form of OpenAI's chat API."""
    top: dict[str, float] = {}
    for each in position["top_logprobs"]:  # Two tokens may print alike.
        score = log_probability(each["logprob"])
        top[each["token"]] = max(score, top.get(each["token"], -math.inf))
    return top


def computed_tokens(reply: Json) -> int:
    """Count the tokens that a server had to read or write, as far as it tells."""
    usage = reply.get("usage") or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    # Of a batch, vLLM gives the hits of the last prompt alone. The others start as it does.
    return max(0, int(usage.get("total_tokens") or 0) - int(cached) * len(reply["choices"]))
