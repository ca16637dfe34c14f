"""Games: the rules by which the agents of an interaction world act."""
