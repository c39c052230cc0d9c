-- name: add unsupported
INSERT OR REPLACE INTO check_rows (op_id, verdict, detail) VALUES (?, 'unsupported', ?);

-- name: add check
INSERT OR REPLACE INTO check_rows
    (op_id, verdict, error, bound, detail, element, got, expected, compared, outside, total, map)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: ran on gpu
SELECT 1 FROM tensor_rows t JOIN forms f ON f.id = t.form_id
WHERE t.op_id = ? AND f.device LIKE 'cuda%';
