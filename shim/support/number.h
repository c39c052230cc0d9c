/* Floating-point numbers as JSON. Safe on any thread. */
#ifndef OPSUM_SHIM_SUPPORT_NUMBER_H
#define OPSUM_SHIM_SUPPORT_NUMBER_H

/* As struct json_writer says, whatever the locale. Returns its length. */
int format_double(double value, char text[32]);

#endif
