"""The stationary mean and standard deviation of numeric states."""
