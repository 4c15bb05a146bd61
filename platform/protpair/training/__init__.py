"""The training loop, which needs only torch, and its Ray Train wrapping."""
