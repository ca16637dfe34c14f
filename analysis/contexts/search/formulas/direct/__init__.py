"""Direct fits of familiar forms, which seed the population of a niche world."""
