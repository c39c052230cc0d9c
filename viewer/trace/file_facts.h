/* What every comparison asks of each file of a run. It is read once, as the file is opened: a run
 * may have more files than can stay open. Any thread may read it afterwards. */
#ifndef OPSUM_VIEWER_TRACE_FILE_FACTS_H
#define OPSUM_VIEWER_TRACE_FILE_FACTS_H

#include "core/memory.h"
#include "store/store.h"

struct file_facts {
    char *hash, *precision, *sketch_version; /* each may be NULL */
    /* Ends of sentences about the run, such as "'s command is still running". */
    ARRAY(char *) bad_roots;
    ARRAY(char *) losses;
    int64_t failure_status; /* of its command, or 0 */
    bool has_opaque_code, has_unlisted_launches;
    bool spares_indexed; /* --inputs touched */
};

/* Ask store_ok afterwards. */
struct file_facts file_facts_read(struct store *store);
void file_facts_free(struct file_facts *facts);

#endif
