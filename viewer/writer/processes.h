/* A process's row in the trace: its start, its progress, its end, and what it lost. */
#ifndef OPSUM_VIEWER_WRITER_PROCESSES_H
#define OPSUM_VIEWER_WRITER_PROCESSES_H

#include "viewer/writer/log_reader.h"

/* Finds the reader's row and position, or adds the row. `before_exec` is the log that the same
 * process had as another program, or NULL. */
void processes_register(struct store *store, struct log_reader *reader,
                        struct log_reader *before_exec, const struct control *control);
void processes_save_progress(struct store *store, struct log_reader *reader);
void processes_end(struct store *store, const struct log_reader *reader,
                   const struct control *control);
/* Stores how the command ended, and what no single process accounts for. */
void processes_conclude(struct store *store, const struct spool *spool);

#endif
