"""Takes changes to the catalog, and hands them to Kafka."""
