"""The tuned CPU paths, in Numba. Each has a plain PyTorch twin that it is tested against."""
