-- name: op
SELECT o.uid, o.name, o.layer, p.rank, o.step, o.phase, o.module, o.file, o.line,
       o.process_id AS process, o.thread, o.api, o.attrs AS "attrs:json", o.impl,
       (SELECT uid FROM grad_nodes WHERE id = g.id) AS grad_node,
       (SELECT uid FROM ops WHERE id = g.forward_op_id) AS forward_op,
       (SELECT uid FROM ops WHERE id = o.parent_id) AS parent, o.finished AS "finished:bool"
FROM ops o
LEFT JOIN process_rows p ON p.id = o.process_id
LEFT JOIN grad_node_rows g ON g.id = o.grad_node_id
WHERE o.id = ?1;

-- name: timing
SELECT start_ns, duration_ns, stack FROM ops WHERE id = ?1;

-- name: tensor
SELECT t.uid, t.name, t.dtype, t.shape AS "shape:json", t.layout, t.strides AS "strides:json",
       t.device, t.md5, t.nan_count, t.inf_count, t.min, t.max, t.mean, t.l2, t.unhashed,
       (SELECT uid FROM ops WHERE id = t.op_id) AS op,
       (SELECT uid FROM tensors WHERE id = r.replaces_id) AS replaces,
       (SELECT uid FROM ops WHERE id = r.region_id) AS region
FROM tensors t JOIN tensor_rows r ON r.id = t.id WHERE t.id = ?1;

-- name: outputs
SELECT id FROM tensor_rows WHERE op_id = ?1 AND kind = 0 ORDER BY position;

-- name: inputs
SELECT tensor_id, position, name, dtype, shape AS "shape:json", layout, strides AS "strides:json",
       offset, whole AS "whole:bool", rehashed AS "rehashed:bool", md5
FROM inputs WHERE op_id = ?1 ORDER BY position;

-- The ops that began after this one did, with whether each is inside it, and whether it began
-- after this one ended.
-- name: followers
SELECT o.id, o.parent_id = p.id, o.start_ns > p.start_ns + p.duration_ns AND o.parent_id IS NULL
FROM op_rows p JOIN op_rows o ON o.id > p.id AND o.id < (p.id | ((1 << 36) - 1))
WHERE p.id = ?1 ORDER BY o.id LIMIT 100000;

-- name: check
SELECT verdict, error, bound, detail FROM check_rows WHERE op_id = ?1;

-- name: environment
SELECT key, value FROM meta_rows WHERE process_id IS NULL OR process_id = ?1
ORDER BY process_id IS NOT NULL, rowid;

-- name: command
SELECT command FROM process_rows WHERE id = ?1;
