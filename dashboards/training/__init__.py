"""Whether a pull request moved its training curves, which come from Weights & Biases."""
