/* Gives the ops of a window their partners. It follows data flow rather than order, so that
 * neither threads nor passes of one run's own mislead it. From the surest evidence to the weakest:
 * equal calls; ops that read the results of partners; the most similar; and the producers of what
 * partners read. One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_ALIGN_H
#define OPSUM_VIEWER_DIFF_ALIGN_H

#include "viewer/diff/window.h"

void align_window(struct op_window *window);

#endif
