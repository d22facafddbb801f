"""Text on its way to a server that does its own tokenizing, and on its way back."""

import re

# <|im_end|>, </s>, <think>, [INST], and the like in any model's vocabulary.
_CONTROL = re.compile(r"<(?=[^\s<>]{1,40}>)|<(?=[|\uff5c])|\[(?=/?[A-Za-z_]{3,40}\])")
_THOUGHT = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL)
_END = re.compile(r"(?:\s*(?:<[|\uff5c][^<>]*>|</s>|<eos>|<end_of_turn>))+\s*\Z")
_FENCE = re.compile(r"```(?:\w*\n)?(.*?)```", re.DOTALL)


def defused(text: str) -> str:
    """Put a zero-width space into whatever a tokenizer could take for a control token."""
    return _CONTROL.sub("\\g<0>\u200b", text)


def unwrapped(reply: str) -> str:
    """Take a chat model's thoughts, code fence and end token off its answer."""
    answer = _END.sub("", _THOUGHT.sub("", reply))
    return (fenced[1] if (fenced := _FENCE.search(answer)) else answer).strip()
