{# What llmkg asks a database about itself. Names pass through `id`; values are parameters. #}

{% macro nodes(label) %}(n{% if label %}:{{ label | id }}{% endif %}){% endmacro %}

{% macro totals() %}
CALL () { MATCH (n) RETURN count(n) AS nodes }
CALL () { MATCH ()-[r]->() RETURN count(r) AS relationships }
RETURN nodes, relationships
{% endmacro %}

{% macro tokens() %}
RETURN COLLECT { CALL db.labels() YIELD label RETURN label ORDER BY label },
  COLLECT { CALL db.relationshipTypes() YIELD relationshipType AS type RETURN type ORDER BY type },
  COLLECT { CALL db.propertyKeys() YIELD propertyKey AS key RETURN key ORDER BY key }
{% endmacro %}

{% macro indexes() %}
SHOW INDEXES YIELD name, type, entityType, labelsOrTypes, properties, state, owningConstraint
WHERE entityType = "NODE" AND state = "ONLINE" AND type IN ["RANGE", "FULLTEXT"]
RETURN name, type, labelsOrTypes, properties, owningConstraint IS NOT NULL ORDER BY name
{% endmacro %}

{# Neo4j keeps these counts, so none of them reads the graph. #}
{% macro sizes(labels, types, value_label) %}
RETURN [
{% for label in labels %}
  COLLECT { MATCH (:{{ label | id }}) RETURN count(*) }[0],
{% endfor %}
{% for type in types %}
  COLLECT { MATCH ()-[:{{ type | id }}]->() RETURN count(*) }[0],
{% if value_label %}
  COLLECT { MATCH ()-[:{{ type | id }}]->(:{{ value_label | id }}) RETURN count(*) }[0],
{% else %}
  0,
{% endif %}
{% endfor %}
  null][..-1]
{% endmacro %}

{# The first nodes of a label, without those that an earlier label identifies. #}
{% macro residents(label) %}
MATCH {{ nodes(label) }}
WITH n LIMIT $limit
WITH n WHERE {{ "none(label IN labels(n) WHERE label IN $earlier)" if label else "labels(n) = []" }}
{% endmacro %}

{# Only figures leave the database, so an embedding is never fetched.
   A large database is not read at each change, and any text may be written to it meanwhile. #}
{% macro figures(distinct, shapes) %}
UNWIND keys(n) + [""] AS key
WITH key, n[key] AS held
WITH key, held IS :: LIST<ANY> NOT NULL AS listed, [] + held AS values
WITH key, listed, size(values) AS items, values[0] AS value
RETURN key, count(*), sum(items), collect(DISTINCT valueType(value)), max(listed), max(items),
  {{ "count(DISTINCT value)" if distinct else "0" }},
  max(CASE WHEN value IS :: STRING THEN size(value) END),
  collect(DISTINCT CASE
    WHEN $large AND value IS :: STRING NOT NULL THEN "irregular"
{% for shape, pattern in shapes.items() %}
    WHEN toStringOrNull(value) =~ {{ pattern | literal }} THEN {{ shape | literal }}
{% endfor %}
  END)
ORDER BY key
{% endmacro %}

{% macro properties(label, distinct, shapes) %}
{{ residents(label) }}
{{ figures(distinct, shapes) }}
{% endmacro %}

{% macro qualifiers(shapes) %}
MATCH ()-[n]->()
{{ figures(false, shapes) }}
{% endmacro %}

{% macro combinations(label) %}
{{ residents(label) }}
RETURN count(DISTINCT [key IN $keys | n[key]])
{% endmacro %}
