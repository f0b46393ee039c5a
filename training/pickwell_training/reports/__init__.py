"""Reports for people: one outline, shown in the terminal, in the panel, or as a page of its own."""
