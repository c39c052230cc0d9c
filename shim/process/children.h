/* Watches the programs that a job starts. One whose environment has lost the recording runs
 * unrecorded, as the job asked, and its name is left for the writer to put in a notice. */
#ifndef OPSUM_SHIM_PROCESS_CHILDREN_H
#define OPSUM_SHIM_PROCESS_CHILDREN_H

/* From the constructor of every process, recorded or not. */
void children_start(void);

#endif
