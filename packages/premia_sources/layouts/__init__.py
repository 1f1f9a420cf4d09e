"""One reader for each kind of table, and the rules that tell the kinds apart."""
