"""langchain-neo4j's GraphCypherQAChain on llmkg's model, with every advantage that it can have.

It gets the same int8 kernels, the model's chat template, a cached prompt prefix, worked examples,
arrow correction and no cut. It returns its rows, which spares it a second call and its slips.
"""

import copy

import torch
import transformers
from langchain_core.language_models import LLM
from langchain_core.prompts import PromptTemplate
from langchain_neo4j import GraphCypherQAChain, Neo4jGraph

from llmkg.llm.hub import model_folder
from llmkg.llm.int8 import quantise

PROMPT = """Write one Neo4j Cypher statement that answers the question. Use only the labels, \
relationship types, directions and properties of the schema. Give every node a variable, and test \
the name on the node that the question names, with toLower. Return only what is asked for: names, \
values or a count. Reply with the statement alone, or with RETURN null if the schema cannot answer.

Examples, for another database with (:Person)-[:COACHES]->(:Club) and \
(:Person)-[:PLAYS_FOR]->(:Club):
Question: Who coaches Leeds?
MATCH (p:Person)-[:COACHES]->(c:Club) WHERE toLower(c.name) = "leeds" RETURN DISTINCT p.name
Question: When was Porto founded?
MATCH (c:Club) WHERE toLower(c.name) = "porto" RETURN c.founded
Question: Which clubs were founded in 1902?
MATCH (c:Club) WHERE c.founded = 1902 RETURN c.name
Question: How many clubs has Li Wen played for?
MATCH (p:Person)-[:PLAYS_FOR]->(c:Club) WHERE toLower(p.name) = "li wen" RETURN count(DISTINCT c)
Question: Who coaches the clubs of Li Wen?
MATCH (p:Person)-[:PLAYS_FOR]->(c:Club) MATCH (q:Person)-[:COACHES]->(c) \
WHERE toLower(p.name) = "li wen" RETURN DISTINCT q.name
Question: Who are the teammates of Li Wen?
MATCH (p:Person)-[:PLAYS_FOR]->(c:Club)<-[:PLAYS_FOR]-(q:Person) \
WHERE toLower(p.name) = "li wen" RETURN DISTINCT q.name

Schema:
{schema}

Question: {question}"""


class Generator:
    def __init__(self, name):
        folder = model_folder(name, print)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16")
        quantise(self._model)
        self._shared, self._cache = [], None

    @torch.inference_mode()
    def __call__(self, prompt):
        text = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=False,
        )
        tokens = self._tokenizer.encode(text)
        shared = self._tokenizer.encode(text[: text.rindex("Question:")])
        if shared != self._shared:
            self._shared, self._cache = shared, transformers.DynamicCache()
            self._model(torch.tensor([shared]), cache=self._cache, logits_to_keep=1)
        written = self._model.generate(
            torch.tensor([tokens]),
            cache=copy.deepcopy(self._cache),
            do_sample=False,
            max_new_tokens=150,
            stop_strings=["\n\n", "\n```"],  # Prose follows the statement.
            tokenizer=self._tokenizer,
        )
        return self._tokenizer.decode(written[0, len(tokens) :], skip_special_tokens=True)


def chain_for(url, generator):
    class Local(LLM):
        _llm_type = property(lambda self: "local")

        def _call(self, prompt, stop=None, run_manager=None, **options):
            return generator(prompt)

    return GraphCypherQAChain.from_llm(
        Local(),
        graph=Neo4jGraph(url, timeout=60),
        cypher_prompt=PromptTemplate.from_template(PROMPT),
        validate_cypher=True,
        return_direct=True,
        return_intermediate_steps=True,
        top_k=10_000,
        allow_dangerous_requests=True,
    )
