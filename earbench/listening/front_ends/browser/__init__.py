"""A person at a web browser. `page` holds what runs there."""
