"""Plans as Cypher, and how a graph lies in Neo4j. Nothing here touches a database."""
