"""How good the recommendations are, on clients that the model has not seen."""
