"""Tables and curves from any set of runs. Nothing here imports torch."""
