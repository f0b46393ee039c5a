"""Validated site settings, a file per section."""
