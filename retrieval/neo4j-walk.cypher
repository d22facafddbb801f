{# The steps that lead on from each of some paths, in one query.

   Its text depends on the schema alone, so Neo4j plans it once. A set of more than $cap members is
   cut to its first $few, which bounds the work at any degree.
   types:     the relationship types that a path may follow; step.way is 2 * place + inverse
   checked:   those that a node of high degree is asked about one by one, or none to read them all
   scannable: the labels that are small enough to search for a value #}

{% macro holders(labels) %}
MATCH (holder:{{ labels | map("id") | join("|") }})
{% endmacro %}

{% macro nodes_of(members, stand_in) %}
[member IN {{ members }} WHERE member IS :: NODE]
{% if stand_in %}
  + COLLECT { UNWIND [member IN {{ members }} WHERE NOT member IS :: NODE] AS value
    MATCH {{ stand_in }} RETURN standIn }
{% endif %}
{% endmacro %}

{% macro walk(depth, types, checked, scannable, stand_in, value_label) %}
UNWIND $walk.paths AS path
WITH path, false AS cut,
  COLLECT { MATCH (start) WHERE elementId(start) IN path.places RETURN start } + path.values AS members
{% for hop in range(depth) %}
WITH path, cut, members, path.steps[{{ hop }}] AS step, {{ nodes_of("members", stand_in) }} AS nodes
WITH *, CASE step.way
  WHEN -1 THEN []
{% for type in types %}
  WHEN {{ 2 * loop.index0 }} THEN COLLECT { UNWIND nodes AS n MATCH (n)-[:{{ type | id }}]->(m) RETURN m LIMIT $edges }
  WHEN {{ 2 * loop.index0 + 1 }} THEN COLLECT { UNWIND nodes AS n MATCH (n)<-[:{{ type | id }}]-(m) RETURN m LIMIT $edges }
{% endfor %}
  ELSE [] END AS ends
WITH path, step, members, cut OR size(ends) = $edges AS cut,
{% if stand_in %}
  [end IN ends | CASE WHEN end:{{ value_label | id }} THEN end.value ELSE end END]
{% else %}
  ends
{% endif %}
  + CASE WHEN step.key IS NULL THEN []
    WHEN NOT step.inverse THEN COLLECT {
      UNWIND nodes AS n WITH n WHERE any(label IN labels(n) + [""] WHERE label IN step.labels)
      UNWIND [] + n[step.key] AS value RETURN value LIMIT $edges
    }
{% if scannable %}
    ELSE COLLECT {
      {{ holders(scannable) }} WHERE any(label IN labels(holder) WHERE label IN step.labels)
        AND any(value IN [] + holder[step.key] WHERE value IN members)
      RETURN holder LIMIT $edges
    }
{% else %}
    ELSE []
{% endif %}
  END AS found
WITH path, step, members, cut, COLLECT { UNWIND found AS member RETURN DISTINCT member } AS reached
WITH path, step, members, reached, cut OR size(reached) > $cap AS cut
WITH path, cut,
  CASE WHEN step IS NULL THEN members WHEN cut THEN reached[..$few] ELSE reached END AS members
{% endfor %}
WITH cut, members, {{ nodes_of("members", stand_in) }} AS nodes
WITH collect({
  cut: cut,
  values: [member IN members WHERE NOT member IS :: NODE],
  properties: COLLECT { UNWIND nodes AS n RETURN DISTINCT [labels(n), keys(n)] },
  types: COLLECT {
    UNWIND nodes AS n
    UNWIND
{% if checked %}
    CASE WHEN COUNT { (n)--() } > $dense THEN [way IN [
{% for type in checked %}
      [$checked[{{ loop.index0 }}], false, COUNT { (n)-[:{{ type | id }}]->() }],
      [$checked[{{ loop.index0 }}], true, COUNT { (n)<-[:{{ type | id }}]-() }],
{% endfor %}
      null] WHERE way[2] > 0 | way[..2]] ELSE
{% endif %}
    [(n)-[r]->() | [type(r), false]] + [(n)<-[r]-() | [type(r), true]] {{ "END" if checked }} AS way
    RETURN DISTINCT way
  }
}) AS sets
WITH sets, reduce(all = [], set IN sets | all + set.values) AS values
RETURN sets,
{% if scannable %}
  CASE WHEN values = [] THEN [] ELSE COLLECT {
    {{ holders(scannable) }}
    UNWIND [key IN keys(holder) WHERE key IN $keys] AS key
    UNWIND [value IN [] + holder[key] WHERE value IN values] AS value
    RETURN DISTINCT [labels(holder), key, value]
  } END
{% else %}
  []
{% endif %}
{% endmacro %}
