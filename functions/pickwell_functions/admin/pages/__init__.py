"""The control panel, a file per page."""
