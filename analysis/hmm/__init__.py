"""Hidden Markov models with discrete emissions."""
