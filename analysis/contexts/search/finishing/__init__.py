"""The steps that turn the result of a search into the model that is printed."""
