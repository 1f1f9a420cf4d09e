"""What explanations call the things that are not features."""

# Features are named in lower case, so these collide with none.
BASE, INDUSTRY = "Base", "Industry"
