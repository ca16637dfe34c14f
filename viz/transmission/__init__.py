"""Figures of transmission worlds and of chains."""
