"""How the benchmarks print their figures."""

import json


def show(**figures):
    print(json.dumps(figures, default=float), flush=True)


def margin_of(values):
    """Give half the width of the 95% interval of an array's mean."""
    return 1.96 * values.std() / len(values) ** 0.5
