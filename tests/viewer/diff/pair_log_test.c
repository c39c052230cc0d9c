#include "tests/viewer/diff/synthetic_diff.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdlib.h>

/* Each test has a process of its own, which has not read the variable yet. */
static void turn_log_on(void) {
    setenv("OPSUM_DEBUG", "1", 1);
    cr_redirect_stderr();
}

TestSuite(pair_log, .init = turn_log_on, .fini = synthetic_diff_free);

#define LINE(text) "opsum: debug: pair: main: " text "\n"

Test(pair_log, names_the_rules_for_equal_calls_and_the_unmatched_ops) {
    synthetic_diff("ones -> x=1; min x -> m=1; neg x -> y=-1 @1; abs x -> z=1 @2",
                   "ones -> x=1; max x -> m=1; neg x -> y=-1 @1; abs x -> z=1 @3");
    const char *lines = LINE("A 0/ones#0 with B 0/ones#0: equal call, same position") //
        LINE("A 0/min#0: unmatched")                                                  //
        LINE("B 0/max#0: unmatched")                                                  //
        LINE("A 0/neg#0 with B 0/neg#0: equal call, same line")                       //
        LINE("A 0/abs#0 with B 0/abs#0: equal call");
    cr_assert_stderr_eq_str(lines);
}

Test(pair_log, names_the_rules_for_unequal_calls) {
    synthetic_diff("outside x=1; neg x -> y=-1 @1; abs y -> z=1 @2; exp z -> e=2.7 @3",
                   "outside x=2; neg x -> y=-2 @1; abs y -> z=2 @2; exp z -> e=7.4 @4");
    const char *lines = LINE("A 0/neg#0 with B 0/neg#0: similarity, same signature") //
        LINE("A 0/abs#0 with B 0/abs#0: data flow, same signature and line")         //
        LINE("A 0/exp#0 with B 0/exp#0: data flow");
    cr_assert_stderr_eq_str(lines);
}

Test(pair_log, names_the_rules_for_ops_with_other_shapes) {
    synthetic_diff("ones -> p=1 @1; sum p -> s=1 @5; outside q=1; neg q -> r=-1 @6",
                   "ones -> p=1,1 @2; sum p -> s=2 @5; phase other; outside q=2; neg q -> r=-2 @6");
    const char *lines = LINE("A 0/ones#0 with B 0/ones#0: producers of paired inputs") //
        LINE("A 0/sum#0 with B 0/sum#0: similarity, same module")                      //
        LINE("A 0/neg#0 with B 0/neg#0: similarity, same name");
    cr_assert_stderr_eq_str(lines);
}
