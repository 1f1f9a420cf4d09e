"""Price files: their three shapes, their calendar, and how several downloads join up."""
