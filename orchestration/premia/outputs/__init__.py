"""Tables and pictures as files for the user."""
