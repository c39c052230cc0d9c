/* A small op runs through more code than a CPU's instruction cache holds, so its cost follows the
 * cache lines that opsum adds. These keep the usual path short and straight. */
#ifndef OPSUM_CORE_HINTS_H
#define OPSUM_CORE_HINTS_H

/* A function that most ops of a default recording on a CPU do not call. */
#define RARE __attribute__((cold, noinline))

/* A function that most ops call. It takes in all that it calls, but for those with either mark. */
#define HOT __attribute__((hot, flatten, noinline))

#endif
