"""Lengths of time. Days are UTC days, which are all equally long."""

DAY_SECONDS = 86_400
