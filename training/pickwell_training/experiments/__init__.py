"""From logged exposures and outcomes to an experiment's report."""
