"""Forecasting: the one ranker, on signals that read only what came before a query."""
