"""One fit: its command line, checkpoint, logs and progress bar."""
