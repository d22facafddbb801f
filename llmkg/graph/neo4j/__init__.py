"""The `Graph` that a Neo4j database holds."""
