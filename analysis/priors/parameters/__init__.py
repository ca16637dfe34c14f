"""Maximum likelihood estimation of any parameters of a finite task, with profile-likelihood intervals."""
