"""The niche world: local genetic programming on a grid."""
