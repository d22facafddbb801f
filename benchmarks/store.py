"""Time the embedded store: `python benchmarks/store.py --facts 1000000`, or `--file GRAPH`.

Each stage runs in a process of its own, so that its time includes imports and its peak memory is
its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

RELATIONS = 1000
FACTS_PER_ENTITY = 10
SET_SIZES = (5_000, 200_000)


def generate(file: str, facts: str) -> None:
    """Write an edge list in which degrees and relation sizes follow power laws."""
    import numpy as np
    import polars as pl

    random, size = np.random.default_rng(0), int(facts)
    entities = size // FACTS_PER_ENTITY
    ids = pl.Series(random.permutation(entities))

    def skewed(choices: int, power: int) -> pl.Series:
        return pl.Series((choices * random.random(size) ** power).astype(np.int32))

    pl.select(
        head=pl.format("entity_{}", ids[skewed(entities, 2)]),
        relation=pl.format("relation_{}", skewed(RELATIONS, 4)),
        tail=pl.format("entity_{}", ids[skewed(entities, 4)]),
    ).write_csv(file, separator="\t", include_header=False)


def load(file: str, folder: str) -> None:
    from llmkg.graph.readers.files import read_files
    from llmkg.graph.store.writing import add

    start = time.perf_counter()

    def progress(stage: str) -> None:
        print(f"  {stage} from {time.perf_counter() - start:.2f} s")

    print(f"  {add(folder, read_files([Path(file)]), progress):,} facts")


def open_store(folder: str) -> None:
    from llmkg.graph.store.embedded import EmbeddedGraph

    print(f"  {EmbeddedGraph(folder).counts()}")


def query(folder: str) -> None:
    """Of some 3-hop paths over the largest relations, time those nearest to each set size."""
    from llmkg.graph.plan import Count, Each, Follow, Start, Step, Top
    from llmkg.graph.store.embedded import EmbeddedGraph

    graph = EmbeddedGraph(folder)
    largest = sorted(graph.relations(), key=lambda relation: -relation.facts)[:3]
    steps = [Step(relation.id, inverse) for relation in largest for inverse in (False, True)]
    plans = [
        Follow(Follow(Follow(Start((fact.head.id,)), step), step.reversed()), last)
        for step in steps[::2]
        for fact in graph.sample(step.relation, 10)
        for last in steps
    ]
    sizes = {plan: graph.run(Count(plan)).value or 0 for plan in plans}
    for wanted in SET_SIZES:
        plan = min(plans, key=lambda plan: abs(sizes[plan] - wanted))
        print(f"  3 hops to {sizes[plan]:,} nodes")
        report("count", partial(graph.run, Count(plan)))
        report("next_steps", partial(graph.next_steps, [plan]))
        report("run", partial(graph.run, plan))
        report("evidence, 50 facts", partial(graph.evidence, plan, 50))
        report(
            "top by a count",
            partial(graph.run, Top(plan, Count(Follow(Each(), plan.step.reversed())))),
        )
    report("names", graph.names, repeats=1)


def change(folder: str) -> None:
    import polars as pl

    from llmkg.graph.batch import Batch
    from llmkg.graph.store.embedded import EmbeddedGraph
    from llmkg.graph.store.writing import add, remove

    graph = EmbeddedGraph(folder)
    facts = graph.sample(graph.relations()[0].id, 21)
    triples = [(fact.head.id, fact.relation, fact.tail.id) for fact in facts]
    rows = [pl.DataFrame([t], ["head", "relation", "tail"], orient="row") for t in triples]
    report("remove a fact", lambda: remove(folder, [triples.pop()]), len(facts))
    report("add a fact", lambda: add(folder, [Batch(rows.pop())]), len(facts))


def report(name: str, work: Callable[[], object], repeats: int = 5) -> None:
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(f"    {name}: {1000 * median(walls):.1f} ms, {1000 * median(cpus):.1f} ms of CPU")


STAGES: dict[str, Callable[..., None]] = {
    stage.__name__: stage for stage in (generate, load, open_store, query, change)
}


def measure(stage: str, *arguments: object) -> None:
    print(stage, flush=True)
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, __file__, "--stage", stage, *map(str, arguments)])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{stage} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(f"  whole process: {wall:.2f} s, {cpu:.2f} s of CPU, {peak:,.0f} MiB at peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=1_000_000, help="how many to generate")
    parser.add_argument("--file", type=Path, help="a graph file to use instead")
    parser.add_argument("--stage", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.stage:
        return STAGES[options.stage[0]](*options.stage[1:])
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = options.file or Path(scratch, "graph.tsv"), Path(scratch, "store")
        if not options.file:
            measure("generate", file, options.facts)
        measure("load", file, folder)
        print(
            f"  {sum(path.stat().st_size for path in folder.rglob('*.arrays')) >> 20} MiB on disk"
        )
        for stage in ("open_store", "query", "change"):
            measure(stage, folder)
    return None


if __name__ == "__main__":
    main()
