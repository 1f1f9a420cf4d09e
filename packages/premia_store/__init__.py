"""The store: fingerprints, atomic writes, and folders of results addressed by what they were made from."""
