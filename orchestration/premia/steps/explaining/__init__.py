"""The steps that explain a test year, and single rows on demand."""
