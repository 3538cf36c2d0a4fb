"""A study's listeners, from enrolment through their sessions to withdrawal."""
