"""`Mail` to features, the classifiers that weigh them, and the model file."""
