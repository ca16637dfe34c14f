"""Figures of an interaction world."""
