"""Language models as learners, run locally or through a server."""
