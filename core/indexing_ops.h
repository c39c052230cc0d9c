/* The ops of PyTorch's `aten` for which --inputs touched hashes only the rows that they index. The
 * shim acts on these lists, and `show` advises from them. */
#ifndef OPSUM_CORE_INDEXING_OPS_H
#define OPSUM_CORE_INDEXING_OPS_H

/* They replace those rows. */
#define INDEXING_WRITES "index_put_ _index_put_impl_ index_copy_ index_fill_ scatter_"
/* They read those rows, and some then update them. */
#define INDEXING_READS                                                                             \
    "index _unsafe_index index_select gather take embedding _embedding_bag "                       \
    "_embedding_bag_forward_only index_add_ index_reduce_ scatter_add_ scatter_reduce_"

#endif
