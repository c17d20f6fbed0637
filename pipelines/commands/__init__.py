"""A function for each command. Each imports what it needs only once it runs."""
