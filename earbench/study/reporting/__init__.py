"""A study's report and export."""
