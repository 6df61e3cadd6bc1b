"""What the systems that answer a question have in common."""
