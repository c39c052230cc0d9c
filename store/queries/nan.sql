-- The ops with a result that is not finite and that a backward pass goes through.
-- name: differentiated
SELECT DISTINCT g.forward_op_id FROM grad_node_rows g
WHERE g.forward_op_id >= ?1 AND g.forward_op_id < ?2 AND EXISTS (
    SELECT 1 FROM tensor_rows t
    WHERE t.op_id = g.forward_op_id AND t.kind = 0 AND (t.nan_count > 0 OR t.inf_count > 0))
ORDER BY 1;

-- name: asks_for_infinity
SELECT 1 FROM ops WHERE id = ?1 AND (instr(attrs, '"inf"') OR instr(attrs, '"-inf"'));
