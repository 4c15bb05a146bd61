"""The typed settings, and how presets, files and `--set` combine into them."""
