"""The shapes every other part agrees on: settings, tables, the feature registry and errors."""
