"""A file per task, with its scripted expert."""
