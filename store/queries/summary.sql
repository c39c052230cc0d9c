-- ?1 and ?2 bound the ids of one process's ops. The trait 2048 is OP_UNLISTED.

-- name: meta
SELECT key, value FROM meta_rows WHERE process_id IS NULL ORDER BY rowid;

-- name: process
SELECT id, pid, host, rank, command, exit_status, ending FROM process_rows WHERE id = ?1;

-- name: roots
SELECT id, pid, host, rank, command, exit_status, ending FROM process_rows WHERE parent_id IS NULL;

-- name: names
SELECT s.layer, s.name, sum(n) AS count
FROM (SELECT site_id, count(*) AS n FROM op_rows
      WHERE id >= ?1 AND id < ?2 AND traits & 2048 = 0 GROUP BY site_id)
JOIN sites s ON s.id = site_id GROUP BY 1, 2;

-- name: steps
SELECT count(*) AS ops, min(step) AS first_step, max(step) AS last_step
FROM op_rows WHERE id >= ?1 AND id < ?2 AND traits & 2048 = 0;

-- name: unfinished
SELECT id FROM ops WHERE id >= ?1 AND id < ?2 AND duration_ns IS NULL LIMIT 10;

-- name: tensors
SELECT count(*) AS tensors, count(*) - count(md5) AS unhashed,
       count(*) FILTER (WHERE nan_count > 0) AS with_nan,
       count(*) FILTER (WHERE inf_count > 0) AS with_inf
FROM tensor_rows WHERE op_id >= ?1 AND op_id < ?2 AND kind < 2;

-- 4194304 is OP_HASHED_BY_TILE.
-- name: costliest
SELECT s.name AS op, s.module, f.name, f.dtype, f.shape AS "shape:json", sum(n) AS count,
       CAST(total(1.0 * n * f.bytes) AS INTEGER) AS bytes
FROM (SELECT o.site_id, t.form_id, count(*) AS n
      FROM tensor_rows t JOIN op_rows o ON o.id = t.op_id
      WHERE t.op_id >= ?1 AND t.op_id < ?2 AND t.md5 IS NOT NULL
            AND o.traits & (2048 | 4194304) = 0
      GROUP BY 1, 2)
JOIN sites s ON s.id = site_id JOIN forms f ON f.id = form_id
GROUP BY 1, 2, 3, 4, 5;

-- name: checks
SELECT count(*) FILTER (WHERE verdict = 'pass') AS pass,
       count(*) FILTER (WHERE verdict = 'fail') AS fail,
       count(*) FILTER (WHERE verdict = 'unsupported') AS unsupported
FROM check_rows WHERE op_id >= ?1 AND op_id < ?2;

-- name: notices
SELECT kind, sum(count) AS count, message FROM notice_rows GROUP BY kind, message
ORDER BY kind NOT IN ('lost', 'unattached'), kind, message LIMIT 1000;

-- The ops that index into a tensor: what was hashed for them, and the size of all their operands but
-- the largest, which is about what they touch.
-- name: indexing
WITH chosen AS (
    SELECT o.id, s.name FROM op_rows o JOIN sites s ON s.id = o.site_id
    WHERE o.id >= ?1 AND o.id < ?2 AND o.site_id IN (
        SELECT id FROM sites WHERE id >> 36 = ?1 >> 36 AND (
            name LIKE '%index%' OR name LIKE '%gather%' OR name LIKE '%scatter%'
            OR name LIKE '%embedding' OR name LIKE '%take%' OR name LIKE '%put\_' ESCAPE '\'))),
operands AS (
    SELECT c.id, c.name, f.bytes, i.rehashed AS is_hashed
    FROM chosen c JOIN input_rows i ON i.op_id = c.id JOIN forms f ON f.id = i.form_id
    UNION ALL
    SELECT c.id, c.name, f.bytes, t.md5 IS NOT NULL
    FROM chosen c JOIN tensor_rows t ON t.op_id = c.id AND t.kind = 0 JOIN forms f ON f.id = t.form_id)
SELECT name, total(bytes * is_hashed), total(bytes * (bytes < largest))
FROM (SELECT *, max(bytes) OVER (PARTITION BY id) AS largest FROM operands)
GROUP BY name;
