"""The method without an oracle: pseudo-labels, the walk, the augmenter and the rounds."""
