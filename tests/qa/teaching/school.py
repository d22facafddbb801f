"""A small typed graph, and a teacher that knows its relations by one word each."""

import json
import re

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM

import llmkg
from llmkg.llm.prompts import Prompts
from llmkg.qa.assembly import Assembly
from tests.models import Scripted

TOWNS = ["Tartu", "Leeds", "Osaka"]
PEOPLE = ["Ana", "Bodil", "Cyrus", "Dara", "Emeka", "Farid"]
FRAMES = ["what is", "tell me", "name", "give", "show", "find", "which is", "say"]


class Teacher(Scripted):
    def __init__(self, nouns):
        """`nouns` has the word that people use for each relation's label."""
        super().__init__("unsupported.", says=["b"])
        self.nouns, self.generated = nouns, 0

    def choose(self, prompt, choices):
        labels = [label for label, noun in self.nouns.items() if noun in prompt.text]
        kind = "person" if "X: city" in prompt.text else "city"
        self.meaning = f' the {kind} ("{labels[0]}") of X.\n\n' if labels else " unsupported"
        return super().choose(prompt, choices)

    def generate(self, prompt, pattern, max_tokens):
        self.generated += 1
        if "rare details" in prompt.text:
            return " shoe size | pet | hobby\nQuestions: who tickled X | X sings what | why is X\n"
        if not (label := re.search('Values of "(.*)"', prompt.text)):
            return " nothing of use\n"
        noun = self.nouns[label[1]]
        asked = [f"{frame} the {noun} of X" for frame in FRAMES]
        return f" {noun}\nPhrases: the {noun} of X\nQuestions: {' | '.join(asked)}\n"


def opened(folder, nouns, more=(), **options):
    """Give each person a town along each relation."""
    rows = [{"id": name, "type": "Person"} for name in PEOPLE]
    rows += [{"id": name, "type": "City"} for name in TOWNS]
    facts = [
        (person, label, TOWNS[(number + shift) % len(TOWNS)])
        for shift, label in enumerate(nouns)
        for number, person in enumerate(PEOPLE)
    ]
    rows += [dict(zip(("head", "relation", "tail"), each, strict=True)) for each in (*facts, *more)]
    (path := folder / "graph.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return llmkg.open(path, workspace=folder / "work", language_model=Teacher(nouns), **options)


def search_of(graph):
    return Assembly(graph.graph, graph.workspace, graph.models).search


def tiny_model(folder):
    """Write a random model whose vocabulary is so small that a step takes milliseconds."""
    tokenizer = ByteLevelBPETokenizer()
    words = "cradle home workplace city person tell name give show find say which what is ("
    tokenizer.train_from_iterator([Prompts().source("path"), *[f" {words}"] * 99], 700)
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 704}
    config = LlamaConfig(
        **sizes, num_attention_heads=4, initializer_range=0.1, max_position_embeddings=4096
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)
