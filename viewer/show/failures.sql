-- name: failed
SELECT op_id, detail, outside, compared, total, map AS "map:json" FROM check_rows
WHERE op_id >= ?1 AND op_id < ?2 AND verdict = 'fail' ORDER BY op_id LIMIT ?3;
