"""Train beside PyKEEN, in one process and in turn. See docs/benchmarks.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from completion import show
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from llmkg.api import trial
from llmkg.completion import embeddings
from llmkg.completion.descent import Descent
from llmkg.completion.presets import Recipe
from llmkg.graph.numbered import both_ways

DIMENSION, BATCH = 256, 1024  # Complex numbers, and rows.


class Peer:
    """ComplEx with inverse relations, N3 and cross-entropy over all entities."""

    def __init__(self, graph, rate, penalty, dropout):
        self.triples = CoreTriplesFactory.create(
            torch.from_numpy(graph.facts).long(), len(graph), len(graph.relations), True
        )
        regulariser = {"weight": penalty, "p": 3.0, "normalize": False}
        self.model = ComplEx(
            triples_factory=self.triples,
            embedding_dim=DIMENSION,
            loss="crossentropy",
            entity_initializer=lambda table: torch.nn.init.normal_(table, std=1e-2),
            relation_initializer=lambda table: torch.nn.init.normal_(table, std=1e-2),
            regularizer="powersum" if penalty else None,
            regularizer_kwargs=regulariser if penalty else None,
            random_seed=0,
        )
        self.model.entity_representations[0].dropout = torch.nn.Dropout(dropout)
        self.model.relation_representations[0].dropout = torch.nn.Dropout(dropout)
        self.loop = LCWATrainingLoop(
            model=self.model,
            triples_factory=self.triples,
            optimizer="adam",
            optimizer_kwargs={"lr": rate},
            automatic_memory_optimization=False,
        )
        self.epochs, self.seconds = 0, 0.0

    def train(self, epochs):
        began, going_on = time.perf_counter(), bool(self.epochs)
        self.epochs += epochs
        self.loop.train(
            self.triples, self.epochs, BATCH, continue_training=going_on, use_tqdm=False
        )
        self.seconds += time.perf_counter() - began

    def mrr(self, facts, true):
        asked, known = (torch.from_numpy(each).long() for each in (facts, true))
        found = RankBasedEvaluator().evaluate(
            self.model, asked, batch_size=512, additional_filter_triples=[known], use_tqdm=False
        )
        return found.get_metric("both.realistic.mrr")


def epochs(graph):
    """PyKEEN's rows are distinct queries and ours are facts, so ours are more."""
    model = embeddings.ComplEx.untrained(len(graph), 2 * len(graph.relations), 2 * DIMENSION)
    ours = Descent(model, Recipe(0, 0, BATCH, len(graph), 0.07, 0.015))
    peer, rows, seconds = Peer(graph, 0.01, 1e-6, 0), both_ways(graph.facts), []
    for epoch in range(4):
        before, began = peer.seconds, time.perf_counter()
        [*ours.epoch(rows, epoch)]
        own = time.perf_counter() - began
        peer.train(1)
        seconds.append((own, peer.seconds - before))
    own, its = np.median(seconds[1:], 0)
    show(our_seconds=own, our_rows=len(rows), peer_seconds=its)


def race(run, graph, test, true, minutes):
    """Give the peer some settings to try. It is credited with its best test figure on the way."""
    settings, best = [(0.01, 0, 0.3), (0.003, 0, 0.5), (0.01, 1e-6, 0)], 0
    for setting in settings:
        peer = Peer(graph, *setting)
        while peer.seconds < 60 * minutes / len(settings):
            peer.train(10)
            best = max(best, mrr := peer.mrr(test.facts, true.facts))
            show(setting=setting, epochs=peer.epochs, seconds=peer.seconds, mrr=mrr)
    show(peer_best=best, ours=run.report(None, 0, False).all.mrr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--minutes", type=float, default=10, help="of training for the peer")
    options = parser.parse_args()
    with trial(options.dataset, quoting="none", no_llm=True) as run:
        epochs(run.predictor.numbered)
        if options.minutes:
            began, _ = time.perf_counter(), run.fitted
            show(our_training_seconds=time.perf_counter() - began)
            ranking, test, true = run.splits
            race(run, ranking.graph, test, true, options.minutes)


if __name__ == "__main__":
    main()
