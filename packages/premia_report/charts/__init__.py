"""Chart shapes. Names from a study enter only as data, never as field names or inside expressions."""
