"""The stored format of a model of contexts."""
