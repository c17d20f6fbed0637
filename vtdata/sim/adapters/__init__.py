"""Gymnasium and robosuite environments as tasks."""
