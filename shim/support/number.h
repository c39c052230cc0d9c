/* Floating-point numbers as JSON. Safe on any thread. */
#ifndef OPSUM_SHIM_SUPPORT_NUMBER_H
#define OPSUM_SHIM_SUPPORT_NUMBER_H

/* See centre.format_double. */
int format_double(double value, char text[32]);

#endif
