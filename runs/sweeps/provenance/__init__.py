"""What a sweep records so that its runs keep their meaning: the user's code, its defaults, and its inputs as read."""
