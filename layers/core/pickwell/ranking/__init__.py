"""Category pages: Wilson scores, published rankings and the order of a page."""
