"""Price files: their shapes, their calendar, how several downloads join up, and what their levels can be used for."""
