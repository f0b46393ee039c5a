"""What serving needs: schemas, settings, storage and use cases."""
