-- name: optimized
WITH RECURSIVE history(id) AS (
    SELECT ?1
    UNION
    SELECT replaces_id FROM tensor_rows JOIN history USING (id)
    WHERE kind = 1 AND replaces_id IS NOT NULL
    LIMIT 8)
SELECT 1 FROM history JOIN tensor_rows t USING (id)
JOIN op_rows o ON o.id = t.op_id JOIN sites s ON s.id = o.site_id
WHERE t.kind = 0 AND s.phase = 'optimizer';

-- name: adds
SELECT 1 FROM op_rows o JOIN sites s ON s.id = o.site_id
WHERE o.id = ?1 AND s.name IN ('aten::add', 'aten::add_', 'add', 'add_', 'AddV2', 'BiasAdd');

-- name: step
SELECT step FROM op_rows WHERE id = ?1;
