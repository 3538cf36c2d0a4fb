"""Users' tables, brought into one shape."""
