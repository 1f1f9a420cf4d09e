"""What can be done with a study, a module for each. `Study` is their public face."""
