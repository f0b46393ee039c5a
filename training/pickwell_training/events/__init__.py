"""From the inbox to the event archive and its daily tallies."""
