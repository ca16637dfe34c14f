"""A user's own code, which is named as `path.py:Name` or given as an object. Nothing else that is read is executed."""
