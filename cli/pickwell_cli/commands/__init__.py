"""A module per topic. Each exports `app`, and loads heavy libraries only when a command runs."""
