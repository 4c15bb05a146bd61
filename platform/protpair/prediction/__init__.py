"""The one prediction path under every interface."""
