"""Ray Serve: an HTTP front end, and a deployment for each model."""
