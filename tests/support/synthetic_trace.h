/* Writes a trace of one process from a few lines of text, for Criterion tests. The records take the
 * store's own ingest path, and each tensor has the real digest of its float32 numbers.
 *
 * A statement ends at a semicolon, and its words are separated by spaces.
 *
 *   outside x=1,2,3           a tensor that no traced op wrote
 *   compiled x=1,2,3          the same, written by the latest opaque op
 *   padded x=1,2,3            a tensor from outside, of which only the allocator's block is known
 *   mul x w -> y=2,4,6        an op, its inputs and its outputs; `y=?` has no digest
 *   step 1; thread 2; phase backward       for the ops that follow (at first 0, 0, forward)
 *   option KEY VALUE          an option of the recording
 *   lost                      a notice that records were lost
 *   exit 1; signal 9          how the process ended (otherwise exit 0)
 *
 * An op may also have @LINE, a JSON object of arguments without spaces, and the traits +random,
 * +copies, +view, +in_place, +collective and +opaque. A tensor's name means its latest value. An
 * op's uid is STEP/NAME#N, or STEP/tTHREAD.NAME#N on another thread than 0. */
#ifndef OPSUM_TESTS_SUPPORT_SYNTHETIC_TRACE_H
#define OPSUM_TESTS_SUPPORT_SYNTHETIC_TRACE_H

/* `path` must not exist. A mistake in `text` fails the test. */
void synthetic_trace_write(const char *path, const char *text);

#endif
