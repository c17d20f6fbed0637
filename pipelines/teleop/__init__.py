"""A person demonstrates a task at the keyboard."""
