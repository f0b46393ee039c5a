"""The `pickwell` command and the local gateway."""
