"""What `learn --examples` gains on MetaQA and PathQuestion. See docs/benchmarks.md."""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path
from statistics import fmean

from qa import show
from question_sets import published
from remembering import ChooseOnly

import llmkg
from llmkg.evaluation.qa import Example, attempt
from llmkg.folders import digest
from llmkg.llm.local import LocalModel
from llmkg.settings import DEFAULT_MODEL

GRAPHS = {
    "metaqa": [f"{hops}hop-{{}}.jsonl*" for hops in (1, 2, 3)],
    "pathquestion-3h": ["{}.jsonl*"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders metaqa and pathquestion-3h")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--examples", type=int, default=100, help="from each validation file")
    parser.add_argument("--limit", type=int, default=300, help="questions of each file")
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    parser.add_argument("--no-llm", action="store_true")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    settings = {"no_llm": True}
    if not options.no_llm:
        model = ChooseOnly(LocalModel(options.model), options.work / "scores.db")
        settings = {"language_model": Asked(model)}

    for name in options.graphs:
        folder, patterns = options.data / name, GRAPHS[name]

        def questions(pattern, split, folder=folder):
            return published(next(folder.glob(pattern.format(split))))

        workspace = options.work / f"learned-{digest(name, options.no_llm)}"
        shutil.rmtree(workspace, ignore_errors=True)
        graph = llmkg.open(next(folder.glob("kb.*")), workspace=workspace, **settings)
        examples = [
            {"question": question.text, "answers": sorted(question.answers)}
            for pattern in patterns
            for question in questions(pattern, "valid")[: options.examples]
        ]
        began = time.perf_counter()
        learned = graph.learn(examples)
        figures = {"kept": learned.examples, "held_out": learned.held_out}
        print(json.dumps(figures | {"seconds": round(time.perf_counter() - began)}), flush=True)
        graph.ask(examples[0]["question"])

        asked = settings.get("language_model", Asked(None))
        for pattern in patterns:
            unseen = questions(pattern, options.split)[
                options.examples * (options.split == "valid") :
            ]
            outcomes, alone = [], []
            for question in unseen[: options.limit]:
                before = asked.calls
                outcomes.append(attempt(graph.ask, Example(question.text, question.answers)))
                alone.append(asked.calls == before)
            label = f"{name}/{pattern.format(options.split)}"
            show(label, f"{fmean(alone):.0%} without the model", outcomes, timed=True)


class Asked:
    """Counts the calls to a model, remembered or not."""

    def __init__(self, model):
        self._model, self.calls = model, 0

    def __getattr__(self, name):
        self.calls += name == "choose"
        return getattr(self._model, name)


if __name__ == "__main__":
    main()
