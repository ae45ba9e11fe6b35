"""Networks, the dropout classifier, the VAE, perturbations and the image embedder."""
