"""The heavy work: fitting, evaluation, ranking, import and export."""
