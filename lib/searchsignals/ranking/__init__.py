"""The engagement ranker: features, labels, propensities, training, evaluation and export."""
