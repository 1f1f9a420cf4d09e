"""The study's stock-months: what each earned, and what was known when its month began. All lagging is here."""
