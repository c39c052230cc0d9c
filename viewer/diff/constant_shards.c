#include "viewer/diff/constant_shards.h"

#include "viewer/util/tables.h"

/* What an op made of a sharded weight. */
enum { COPY_OF_SHARD = 1, PRODUCT_OF_SHARD };

/* FSDP only copies and sends its shards. */
static void mark_moved(const struct shared_reads *reads, _Atomic bool *differs) {
    const struct shared_read *shared = reads->shared.items;
    bool is_sharded = false;
    for (int64_t i = 0; i < reads->shared.count; i++) {
        is_sharded = is_sharded || (differs[i] && shared[i].first.is_moved && shared[i].is_trained);
    }
    for (int64_t i = 0; i < reads->shared.count && is_sharded; i++) {
        differs[i] = differs[i] || (shared[i].first.is_constant && shared[i].first.is_moved);
    }
}

/* Under tensor parallelism, a bias goes into one op with a shard of its weight, or is added to what
 * that op made. One that is added after a collective is a replica, and so is a single number. */
static void mark_biases(const struct shared_reads *reads, _Atomic bool *differs) {
    const struct shared_read *shared = reads->shared.items;
    struct key_map made = {0};
    for (int64_t begin = 0, end = 0; begin < reads->shared.count; begin = end) {
        const struct rank_read *first = &shared[begin].first;
        bool has_shard = false;
        bool has_product = false;
        for (; end < reads->shared.count && shared[end].first.op_id == first->op_id; end++) {
            int64_t source = key_map_get(&made, (uint64_t)shared[end].first.producer_id);
            if (differs[end]) {
                has_shard = has_shard || shared[end].is_trained || source == COPY_OF_SHARD;
                has_product = has_product || source == PRODUCT_OF_SHARD;
            }
        }
        if (has_shard) {
            *key_map_at(&made, (uint64_t)first->op_id) =
                first->is_moved ? COPY_OF_SHARD : PRODUCT_OF_SHARD;
        }
        for (int64_t i = begin; i < end; i++) {
            const struct rank_read *read = &shared[i].first;
            if (read->is_constant &&
                (has_shard || (has_product && !read->is_single &&
                               rank_reads_is_added(reads->ranks.items, read)))) {
                differs[i] = true;
            }
        }
    }
    key_map_free(&made);
}

/* A shard is one wherever else it is read, as by a penalty on the weights. */
static void mark_other_reads(const struct shared_reads *reads, _Atomic bool *differs) {
    const struct shared_read *shared = reads->shared.items;
    struct key_map shards = {0};
    for (int64_t i = 0; i < reads->shared.count; i++) {
        if (differs[i] && shared[i].first.is_constant && shared[i].is_trained) {
            *key_map_at(&shards, (uint64_t)shared[i].first.tensor_id) = 1;
        }
    }
    for (int64_t i = 0; i < reads->shared.count; i++) {
        differs[i] = differs[i] || key_map_get(&shards, (uint64_t)shared[i].first.tensor_id);
    }
    key_map_free(&shards);
}

void constant_shards_mark(const struct shared_reads *reads, _Atomic bool *differs) {
    mark_moved(reads, differs);
    mark_biases(reads, differs);
    mark_other_reads(reads, differs);
}
