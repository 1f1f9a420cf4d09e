"""The feature and result store: fingerprints, atomic writes, and reads by year or as of a date."""
