"""The whole study as functions of frames and arrays. A folder only caches what they return."""
