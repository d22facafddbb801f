"""The verbs and their options."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from llmkg.api import CONFIDENCE, EVIDENCE, MINUTES, SUPPORT, TOP
from llmkg.graph.readers.options import ReadOptions
from llmkg.settings import Settings

SHOWN_EVIDENCE = 15


def parse(arguments: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="llmkg",
        description="Ask a knowledge graph questions and predict what it lacks, with the evidence.",
        epilog='Try: llmkg ask graph.tsv "Who manages Abe?"',
    )
    verbs = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def verb(name: str, command: str, summary: str) -> ArgumentParser:
        own = verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(command=command, parser=own)
        own.add_argument("--json", action="store_true", help="print one JSON object on each line")
        return own

    ask = verb("ask", "ask", "answer a question, a file of them, or each one that you type")
    _add_graph(ask)
    ask.add_argument("question", metavar="QUESTION", nargs="?", help="in quotes")
    ask.add_argument(
        "--questions", type=Path, metavar="FILE", help='JSON Lines, with a "question" on each'
    )
    ask.add_argument(
        "--evidence",
        type=_count,
        metavar="N",
        help=f"the most facts to give (default: {SHOWN_EVIDENCE}, or {EVIDENCE} with --json)",
    )

    ask.add_argument("--sentence", action="store_true", help="word each answer as a sentence too")
    ask.add_argument(
        "--predict", action="store_true", help="where there is no answer, go by predicted facts"
    )

    learn = verb("learn", "learn", "get better and quicker on a graph, with examples or without")
    _add_graph(learn)
    learn.add_argument(
        "--examples", type=Path, metavar="FILE", help='JSON Lines, with "question" and "answers"'
    )
    learn.add_argument(
        "--forget", action="append", default=[], metavar="QUESTION", help="drop an example"
    )
    learn.add_argument(
        "--minutes",
        type=float,
        default=MINUTES,
        help=f"to teach a small model (default: {MINUTES})",
    )
    learn.add_argument("--recipe", metavar="FILE", help="settings for that model and its tuning")

    train = verb("train", "train", "learn to predict a graph's missing facts, and to check facts")
    _add_graph(train)
    train.add_argument("--valid", metavar="FILE", help="further facts, which fit the ranker alone")
    train.add_argument("--negatives", metavar="FILE", help="false facts, which make `check` better")
    train.add_argument(
        "--describe", action="store_true", help="have a model describe entities first"
    )

    train.add_argument("--until", metavar="DATE", help="learn only from facts up to then")
    train.add_argument("--task", help="complete, forecast or both (default: by the graph's times)")

    complete = verb("complete", "complete", "rank the candidates for a missing fact, with reasons")
    forecast = verb("forecast", "forecast", "rank those for a coming event, by earlier ones")
    for ranker in (complete, forecast):
        _add_graph(ranker)
        for name in ("head", "relation", "tail"):
            about = "an id, a unique label, or _ for what is wanted"
            ranker.add_argument(name, metavar=name.upper(), nargs="?", help=about)
        ranker.add_argument("--queries", type=Path, metavar="FILE", help="one on each line, as TSV")
        ranker.add_argument(
            "--top", type=_count, default=TOP, metavar="K", help=f"(default: {TOP})"
        )
    forecast.add_argument(
        "--at", metavar="DATE", help="or a step. A file of queries has a fourth column"
    )
    complete.add_argument("--output", metavar="FILE", help="write the facts as a graph file too")
    complete.add_argument("--review", action="store_true", help="put them in the review queue too")

    check = verb("check", "check", "say how likely a fact is, with the evidence for and against")
    _add_graph(check)
    about = "HEAD RELATION TAIL, each an id or a unique label, or one sentence in quotes"
    check.add_argument("claim", metavar="CLAIM", nargs="*", help=about)
    check.add_argument("--triples", type=Path, metavar="FILE", help="a fact on each line, as TSV")
    check.add_argument("--claims", type=Path, metavar="FILE", help="a sentence on each line")

    audit = verb("audit", "audit", "find a graph's likeliest errors, and queue them for review")
    _add_graph(audit)
    audit.add_argument(
        "--top", type=_count, metavar="K", help="wrong facts, at most (default: 1%% of all, or 20)"
    )

    rules = verb("rules", "rules", "mine, read, exchange and apply rules")
    actions = ["mine", "list", "show", "add", "import", "export", "apply", "undo"]
    rules.add_argument("action", choices=actions)
    _add_graph(rules)
    rules.add_argument(
        "given",
        metavar="WHAT",
        nargs="*",
        help="show, add: a rule; import, export: a file; apply: ids; undo: a run",
    )
    rules.add_argument("--every", action="store_true", help="mine: keep all that is found")
    rules.add_argument(
        "--as", dest="syntax", metavar="FORMAT", help="of the file, where its name does not say"
    )
    rules.add_argument("--write", action="store_true", help="apply: change the graph")
    rules.add_argument("--output", metavar="FILE", help="apply: write the facts as a graph file")

    review = verb("review", "review", "decide on rules, predicted facts and suspected errors")
    actions = ["list", "accept", "reject", "comment", "undo", "start", "fix", "restore"]
    review.add_argument("action", choices=actions)
    _add_graph(review)
    review.add_argument("ids", metavar="ID", nargs="*")
    review.add_argument(
        "--kind", choices=["rule", "fact", "error", "duplicate"], help="list only these"
    )
    review.add_argument("--write", action="store_true", help="fix: change the graph")
    review.add_argument("--remove-only", action="store_true", help="fix: add no suggested facts")
    review.add_argument("--comment", default="", help="kept with the decision")
    for lister in (rules, review):
        lister.add_argument(
            "--top", type=_count, metavar="K", help="items to list, or cases to show"
        )
        lister.add_argument("--who", default="", help="the reviewer (default: your login name)")
        lister.add_argument(
            "--all", action="store_true", help="folded rules too, and with no limit"
        )
        lister.add_argument(
            "--status", choices=["pending", "accepted", "rejected"], help="list only these"
        )
        lister.add_argument(
            "--match", default="", metavar="TEXT", help="and those that hold a text"
        )

    load = verb("load", "load", "add to a store or to Neo4j; repeating it changes nothing")
    load.add_argument("files", nargs="+", metavar="FILE", help="or a store, or a Neo4j URL")
    load.add_argument("--into", required=True, metavar="GRAPH", help="a folder, or a Neo4j URL")
    for name in ("entities", "relations"):
        load.add_argument(f"--{name}", metavar="FILE", help=f"the {name}' id, label, description")

    info = verb("info", "info", "count a graph's entities, relations and facts")
    _add_graph(info)

    export = verb("export", "export", "write a graph to a file, in any format that is read")
    _add_graph(export)
    export.add_argument("file", metavar="FILE", help="its name gives the format")
    export.add_argument("--format", dest="to", metavar="FORMAT", help="where its name does not")
    for name in ("entities", "relations"):
        export.add_argument(f"--{name}", metavar="FILE", help=f"a table of its own for the {name}")
    for writer in (export, complete, rules):
        writer.add_argument("--lossy", action="store_true", help="leave out what RDF cannot hold")

    remove = verb("remove", "remove", "remove facts from a store or from Neo4j")
    remove.add_argument("graph", metavar="GRAPH", help="a store's folder, or a Neo4j URL")
    for name in ("head", "relation", "tail"):
        remove.add_argument(name, metavar=name.upper(), nargs="?", help="an id, or a unique label")
    remove.add_argument("--triples", type=Path, metavar="FILE", help="a fact on each line, as TSV")

    evaluate = verb("eval", "evaluate", "measure quality and cost on a data set")
    evaluate.add_argument("task", choices=["qa", "completion", "rules", "check", "forecast"])
    evaluate.add_argument("dataset", type=Path, metavar="DATASET_FOLDER", help="see docs/cli.md")
    evaluate.add_argument(
        "--split", default="test", help="the questions, or the facts for rules (default: test)"
    )
    evaluate.add_argument("--limit", type=_count, metavar="N", help="a sample of the queries")
    evaluate.add_argument("--seed", type=int, default=0, help="for that sample (default: 0)")
    evaluate.add_argument("--workspace", metavar="DIR", help="where to keep the graph's indexes")

    evaluate.add_argument(
        "--ablate", action="store_true", help="completion without each signal too"
    )
    evaluate.add_argument(
        "--keep", type=float, default=1, metavar="SHARE", help="of the training facts, for rules"
    )
    evaluate.add_argument(
        "--no-negatives", action="store_true", help="check: learn without valid_negatives"
    )
    evaluate.add_argument(
        "--multi-step", action="store_true", help="forecast: read no test fact, however early"
    )
    for miner in (rules, evaluate):
        group = miner.add_argument_group("mining")
        group.add_argument(
            "--support", type=_count, default=SUPPORT, help=f"the least (default: {SUPPORT})"
        )
        group.add_argument(
            "--confidence",
            type=float,
            default=CONFIDENCE,
            help=f"the least, by PCA (default: {CONFIDENCE})",
        )
        group.add_argument("--longest", type=_count, default=3, help="atoms in a body (default: 3)")
    rules.add_argument(
        "--minutes", type=float, default=MINUTES, help=f"to mine for, at most (default: {MINUTES})"
    )
    for trainer in (train, audit, evaluate):
        trainer.add_argument(
            "--minutes", type=float, default=math.inf, help="to train for, at most"
        )

    doctor = verb("doctor", "doctor", "check the settings, a graph and the model's server")
    _add_graph(doctor, nargs="?")

    reasoners = ask, learn, train, complete, forecast, check, audit, rules, evaluate, doctor
    for asker in reasoners:
        _add_fields(asker, Settings, "answering")
    for opener in (*reasoners, review, load, info, export, remove):
        _add_fields(opener, Settings, "connecting")
    for reader in (*reasoners, review, load, info):
        _add_fields(reader, ReadOptions, "reading files")

    # A parser with subcommands cannot take options between its optional arguments.
    options, rest = parser.parse_known_args(arguments)
    given = list(sys.argv[1:] if arguments is None else arguments)
    parsed: Namespace = options.parser.parse_intermixed_args(given[1:]) if rest else options
    return parsed


def _add_graph(parser: ArgumentParser, nargs: str | None = None) -> None:
    about = "a graph file, a store's folder, or a neo4j:// or bolt:// URL"
    parser.add_argument("graph", metavar="GRAPH", nargs=nargs, help=about)
    parser.add_argument("--workspace", metavar="DIR", help="where to keep the graph's indexes")


def _add_fields(parser: ArgumentParser, options: type[Settings | ReadOptions], title: str) -> None:
    group = parser.add_argument_group(title)
    for field in (each for each in fields(options) if each.metadata.get("about", title) == title):
        default = f" (default: {field.default})" if field.default else ""
        group.add_argument(
            f"--{field.name.replace('_', '-')}",
            action="store_true" if field.default is False else "store",
            default=None if options is Settings else field.default,  # Others may set it.
            help=field.metadata["help"] + default,
        )


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)
