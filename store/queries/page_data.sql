-- name: count
SELECT count(*) FROM op_rows
WHERE id >= ?1 AND id < ?2 AND parent_id IS NULL AND traits & ?3 = 0;

-- name: id_of
SELECT id FROM ops WHERE id >= ?1 AND id < ?2 AND step = ?3 AND uid = ?4;

-- name: operand_names
SELECT 0, f.name, f.dtype || f.shape FROM input_rows i LEFT JOIN forms f ON f.id = i.form_id
WHERE i.op_id = ?1
UNION ALL
SELECT 1, f.name, f.dtype || f.shape FROM tensor_rows t LEFT JOIN forms f ON f.id = t.form_id
WHERE t.op_id = ?1 AND t.kind = 0;
