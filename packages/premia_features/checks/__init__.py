"""Tests that no feature knows the future: the leak check, and the audit's scrambling."""
