{# Reading nodes, names and facts. The queries for plans are compiled in llmkg/graph/cypher. #}

{# Only the properties that name a node are fetched. #}
{% macro node(n) %}[elementId({{ n }}), labels({{ n }}), [field IN $fields | {{ n }}[field]]]{% endmacro %}

{% macro place(n) %}elementId({{ n }}){% endmacro %}

{% macro edge(r) %}
[elementId({{ r }}), [name IN keys({{ r }}) WHERE NOT valueType({{ r }}[name]) STARTS WITH "VECTOR"
  AND NOT (([] + {{ r }}[name])[$vector] IS :: INTEGER NOT NULL
    OR ([] + {{ r }}[name])[$vector] IS :: FLOAT NOT NULL) | [name, {{ r }}[name]]]]
{%- endmacro %}

{% macro nodes(test) %}
MATCH (n) WHERE {{ test }}
RETURN {{ node("n") }}
{% endmacro %}

{# Planning `node` and `edge` takes longer than a second query that is planned already. #}
{% macro placed() %}
RETURN COLLECT { MATCH (n) WHERE elementId(n) IN $places.nodes RETURN {{ node("n") }} },
  COLLECT { MATCH ()-[r]->() WHERE elementId(r) IN $places.edges RETURN {{ edge("r") }} }
{% endmacro %}

{% macro searched() %}
UNWIND $searches AS search
CALL db.index.fulltext.queryNodes(search.index, search.text, {limit: $limit}) YIELD node AS n
WITH DISTINCT n
RETURN {{ node("n") }}
{% endmacro %}

{% macro properties(test) %}
MATCH (n) WHERE {{ test }}
RETURN {{ node("n") }}, [key IN keys(n) WHERE key IN $keys | [key, n[key]]]
{% endmacro %}

{% macro relationships(value_label) %}
MATCH (n)-[r]->(m)
RETURN {{ node("n") }}, type(r),
  CASE WHEN m:{{ value_label | id }} THEN m.value ELSE {node: {{ node("m") }}} END, {{ edge("r") }}
{% endmacro %}

{% macro descriptions(label) %}
MATCH (n:{{ label | id }}) WHERE n.label IS NOT NULL OR n.description IS NOT NULL
RETURN n.id, n.label, n.description ORDER BY n.id
{% endmacro %}

{% macro values(label) %}
MATCH (n:{{ label | id }}) RETURN n.value
{% endmacro %}
