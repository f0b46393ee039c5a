"""Randomised trials on live traffic: designs, assignment, and serving each arm."""
