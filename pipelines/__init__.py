"""Recipes: chains of cached stages, run from the command line."""
