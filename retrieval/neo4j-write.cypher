{# What `load`, `remove`, `rules apply`, `review fix` and their undoing send. Nothing else in llmkg writes to a database. #}

{% macro constraint(label, key) %}
CREATE CONSTRAINT {{ ("llmkg" ~ label) | id }} IF NOT EXISTS
FOR (n:{{ label | id }}) REQUIRE n.{{ key | id }} IS UNIQUE
{% endmacro %}

{% macro index(label, key) %}
CREATE INDEX {{ ("llmkg" ~ label ~ "_" ~ key) | id }} IF NOT EXISTS
FOR (n:{{ label | id }}) ON (n.{{ key | id }})
{% endmacro %}

{% macro entities() %}
UNWIND $rows AS row
MERGE (n:_Entity {id: row[0]}) ON CREATE SET n.name = row[1]
{% endmacro %}

{% macro descriptions() %}
UNWIND $rows AS row
MATCH (n:_Entity {id: row.id})
WITH n, row, coalesce(n.aliases, []) AS aliases
SET n.name = coalesce(row.label, n.name),
  n.description = coalesce(row.description, n.description),
  n.image = coalesce(row.image, n.image),
  n.aliases = nullIf(aliases + [alias IN coalesce(row.aliases, []) WHERE NOT alias IN aliases], [])
{% endmacro %}

{% macro members(type) %}
UNWIND $rows AS id
MATCH (n:_Entity {id: id})
SET n:{{ type | id }}
{% endmacro %}

{% macro relations() %}
UNWIND $rows AS row
MERGE (n:_Relation {id: row.id})
SET n.label = coalesce(row.label, n.label), n.description = coalesce(row.description, n.description)
{% endmacro %}

{# Loads of one relation take turns, or two could each find a fact missing and both add it. #}
{% macro turn() %}
MERGE (turn:_Relation {id: $relation})
SET turn.id = $relation
WITH count(*) AS taken
{% endmacro %}

{# A list holds one type of value. Heads whose property has another are given back. #}
{% macro properties(relation) %}
{{ turn() }}
UNWIND $rows AS row
MATCH (n:_Entity {id: row[0]})
WITH n, row, coalesce([] + n.{{ relation | id }}, []) AS held, COLLECT {
  MATCH (n)-[r:{{ relation | id }}]->(v:_Value)
  WHERE coalesce(r._start, r._end, r._qualifiers) IS NULL RETURN v.value
} AS linked
WITH n, row, held, [value IN row[1] WHERE NOT [value, valueType(value)] IN
  [old IN held + linked | [old, valueType(old)]]] AS new
WHERE new <> []
WITH n, row, new, held + new AS values
WITH *, all(value IN values WHERE valueType(value) = valueType(values[0])) AS fits
FOREACH (_ IN CASE WHEN fits THEN [1] END |
  SET n.{{ relation | id }} = CASE size(values) WHEN 1 THEN values[0] ELSE values END)
RETURN sum(CASE WHEN fits THEN size(new) END), collect(CASE WHEN NOT fits THEN row[0] END)
{% endmacro %}

{# `placed` rows hold element ids, and so may name the database's own nodes. #}
{% macro relationships(relation, caption, may_be_property, placed=false) %}
{% if placed %}
UNWIND $rows AS row
MATCH (n) WHERE elementId(n) = row.head
{% else %}
{{ turn() }}
UNWIND $rows AS row
MATCH (n:_Entity {id: row.head})
{% endif %}
{% if caption %}
WITH n, row, row.tail AS value
{% if may_be_property %}
WHERE NOT (coalesce(row.has._start, row.has._end, row.has._qualifiers) IS NULL
  AND any(old IN coalesce([] + n.{{ relation | id }}, []) WHERE old = value AND valueType(old) = valueType(value)))
{% endif %}
MERGE (m:_Value {key: row.key}) ON CREATE SET m.value = value, m.text = {{ caption }}
{% elif placed %}
MATCH (m) WHERE elementId(m) = row.tail
{% else %}
MATCH (m:_Entity {id: row.tail})
{% endif %}
WITH n, m, row WHERE NOT EXISTS {
  MATCH (n)-[r:{{ relation | id }}]->(m)
  WHERE all(key IN ["_start", "_end", "_qualifiers"] WHERE coalesce(r[key], "") = coalesce(row.has[key], ""))
}
CREATE (n)-[r:{{ relation | id }}]->(m)
SET r = row.has
RETURN count(r)
{% endmacro %}

{# A loaded fact takes the place of one that a rule wrote, so that no undo removes it. #}
{% macro adopt(relation, mark) %}
UNWIND $rows AS row
WITH row WHERE coalesce(row.has._start, row.has._end, row.has._qualifiers) IS NULL
  AND NOT coalesce(row.has._source, "") STARTS WITH {{ mark | literal }}
MATCH (:_Entity {id: row.head})-[r:{{ relation | id }}]->(m)
WHERE r._source STARTS WITH {{ mark | literal }} AND CASE WHEN m:_Value THEN m.key = row.key ELSE m.id = row.tail AND row.key IS NULL END
SET r = row.has
{% endmacro %}

{% macro may_be_applied() %}
CALL db.propertyKeys() YIELD propertyKey WHERE propertyKey = "_confidence" RETURN propertyKey
{% endmacro %}

{% macro applied(mark) %}
MATCH ()-[r]->() WHERE r._source STARTS WITH {{ mark | literal }}
RETURN DISTINCT type(r)
{% endmacro %}

{% macro delete() %}
DELETE r
WITH m, count(*) AS gone
FOREACH (_ IN CASE WHEN m:_Value AND NOT EXISTS { (m)--() } THEN [1] END | DELETE m)
RETURN sum(gone)
{% endmacro %}

{% macro unlink(relation) %}
MATCH (n)-[r:{{ relation | id }}]->(m)
WHERE elementId(n) = $head AND (elementId(m) IN $places OR (m:_Value AND m.value = $value))
{{ delete() }}
{% endmacro %}

{% macro withdraw(relation) %}
MATCH ()-[r:{{ relation | id }}]->(m) WHERE r._source IN $sources
{{ delete() }}
{% endmacro %}

{% macro unset(relation) %}
MATCH (n) WHERE elementId(n) = $head AND $value IN [] + n.{{ relation | id }}
WITH n, [value IN [] + n.{{ relation | id }} WHERE value <> $value] AS kept
SET n.{{ relation | id }} = nullIf(kept, [])
RETURN count(n)
{% endmacro %}

{% macro held(relation) %}
MATCH (n) WHERE elementId(n) = $head
RETURN n.{{ relation | id }}, EXISTS { (n)-[r]->(m) WHERE type(r) = {{ relation | literal }} AND "_Value" IN labels(m) }
{% endmacro %}

{% macro reset(relation) %}
MATCH (n) WHERE elementId(n) = $head
WITH n, coalesce([] + n.{{ relation | id }}, []) AS now, [] + $held AS before
WHERE all(value IN now WHERE value IN before) AND size(now) < size(before)
SET n.{{ relation | id }} = $held
RETURN sum(size(before) - size(now))
{% endmacro %}

{% macro between(relation) %}
MATCH (n)-[r:{{ relation | id }}]->(m) WHERE elementId(n) = $head AND elementId(m) = $tail
RETURN properties(r)
{% endmacro %}

{% macro relink(relation) %}
MATCH (n), (m) WHERE elementId(n) = $head AND elementId(m) = $tail
WITH n, m, COLLECT { MATCH (n)-[r:{{ relation | id }}]->(m) RETURN properties(r) } AS now
UNWIND [row IN $rows WHERE NOT row IN now] AS row
CREATE (n)-[r:{{ relation | id }}]->(m)
SET r = row
RETURN count(r)
{% endmacro %}
