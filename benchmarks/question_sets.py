"""The questions that the search is tuned and tested on, and the graphs that they ask about."""

import gzip
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

from llmkg.folders import digest
from llmkg.graph.plan import Combine, Follow, Start, Step

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Question:
    text: str
    topic: str
    answers: frozenset[str]  # Empty where the graph has none.
    count: bool = False

    @property
    def masked(self):
        return self.text.replace(self.topic, "X", 1)


def sources(data):
    """Give each graph's files, as arguments of `llmkg.load`."""
    codex = data / "codex-s"
    return {
        "metaqa": {"files": [data / "metaqa/kb.tsv.gz"]},
        "pathquestion-2h": {"files": [data / "pathquestion-2h/kb.tsv.gz"]},
        "company": {"files": [HERE.parent / "examples/company.jsonl"]},
        "office": {"files": [HERE / "questions/office-graph.tsv"]},
        "starwars": {"files": [data / "starwars/starwars.ttl.gz"]},
        "codex-s": {
            "files": [codex / "train.tsv.gz"],
            "entities": next(codex.glob("entities.tsv*")),
            "relations": codex / "relations.tsv",
        },
    }


def published(path, seed=0):
    """Read a data set's questions, shuffled."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    random.Random(seed).shuffle(rows)
    return [Question(r["question"], r["topics"][0], frozenset(r["answers"])) for r in rows]


def written(name, graph):
    """Read model-written questions, whose answers come from the path beside each."""
    ids = {relation.label: relation.id for relation in graph.relations()}
    questions = []
    for line in (HERE / f"questions/{name}.tsv").read_text("utf-8").splitlines():
        text, path = line.split("\t")
        topic, answers = re.search(r"\[(.*)\]", text)[1], ()
        if path not in "-?":
            plan = start = Start((graph.names().filter(name=topic, role="label")["key"][0],))
            steps = [Step(ids[s.lstrip("~")], s[0] == "~") for s in path.split(" > ") if s != "#"]
            for place, step in enumerate(steps):
                plan = Follow(plan, step)
                if place == 1 and step == steps[0].reversed():
                    plan = Combine("except", plan, start)
            answers = [node.id for node in graph.run(plan).nodes]
            assert answers, line
        plain = text.replace("[", "").replace("]", "")
        questions.append(Question(plain, topic, frozenset(answers), path.endswith("#")))
    return questions


def facts_of(kb):
    with gzip.open(kb, "rt", encoding="utf-8") as file:
        return [tuple(line.rstrip("\n").split("\t")) for line in file]


def edge_list(facts, folder):
    """Write facts to a file that is named after them."""
    path = folder / f"{digest(facts)}.tsv"
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts), "utf-8")
    return path


def without_relations(facts, questions, limit):
    """Drop the relations a third at a time, with questions whose answers only those lead to."""
    leading_to = {}
    for head, relation, tail in facts:
        for end in (head, tail):
            leading_to.setdefault(end, set()).add(relation)
    relations = sorted({relation for _, relation, _ in facts})
    random.Random(0).shuffle(relations)
    for third in range(3):
        gone = set(relations[third::3])
        asked = [q for q in questions if all(leading_to[answer] <= gone for answer in q.answers)]
        yield [fact for fact in facts if fact[1] not in gone], asked[: limit // 3]
