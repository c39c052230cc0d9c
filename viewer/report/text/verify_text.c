#include "viewer/report/text/verify_text.h"

#include "viewer/report/text/phrases.h"

enum { FAILURES_IN_FULL = 5, FAILURES_LISTED = 25, INPUTS_LISTED = 6, CAUSES_LISTED = 20 };

static void print_failure(const json_t *failure) {
    const json_t *op = member(failure, "op");
    print_heading("%s", op_phrase(op).text);
    print_field("op", "%s", member_text(op, "uid", "?"));
    print_op_place(op);
    FOR_ITEMS(input, member(op, "inputs")) {
        if (input_index < INPUTS_LISTED) {
            print_field(input_index ? "" : "inputs", "%s: %s, %s", member_text(input, "name", "?"),
                        type_phrase(input).text, member_text(input, "layout", "?"));
        }
    }
    print_field("worst", "%s", member_text(failure, "element", "?"));
    print_field("got", "%s", number_phrase(failure, "got").text);
    print_field("right", "%s", number_phrase(failure, "expected").text);
    print_field("bound", "%.3g, and the error is %.3g", member_number(failure, "bound"),
                member_number(failure, "error"));
    print_field("outside", "%s of the %s values that were compared",
                member_count(failure, "outside").text, member_count(failure, "compared").text);
}

static void print_failures(const json_t *failures) {
    FOR_ITEMS(failure, failures) {
        if (failure_index < FAILURES_IN_FULL) {
            print_failure(failure);
        } else if (failure_index < FAILURES_LISTED) {
            if (failure_index == FAILURES_IN_FULL) {
                print_heading("Further failures");
            }
            print_op_row("", member(failure, "op"), "");
        }
    }
    if (json_array_size(failures) > FAILURES_LISTED) {
        print_line(STYLE_FAINT, "  and %s more, which --json lists",
                   count_text((int64_t)json_array_size(failures) - FAILURES_LISTED).text);
    }
}

static void print_unsupported(const json_t *groups) {
    if (json_array_size(groups) > 0) {
        print_heading("Unsupported");
    }
    FOR_ITEMS(group, groups) {
        if (group_index < CAUSES_LISTED) {
            print_line(STYLE_PLAIN, "  %s x %s, first %s: %s", member_count(group, "count").text,
                       member_text(group, "name", "?"),
                       member_text(member(group, "first"), "uid", "?"),
                       member_text(group, "reason", "no reason was recorded"));
        }
    }
    if (json_array_size(groups) > CAUSES_LISTED) {
        print_line(STYLE_FAINT, "  and %s more, which --json lists",
                   count_text((int64_t)json_array_size(groups) - CAUSES_LISTED).text);
    }
}

void verify_text_print(const json_t *document) {
    int64_t failed = member_integer(document, "failed");
    int64_t passed = member_integer(document, "passed");
    int64_t random = member_integer(document, "random");
    enum style style = STYLE_WARNING;
    if (failed > 0) {
        style = STYLE_BAD;
    } else if (passed > 0) {
        style = STYLE_GOOD;
    }
    print_line(style, "%s: %s op%s failed, %s passed, %s unsupported",
               member_text(document, "verdict", ""), count_text(failed).text, plural(failed),
               count_text(passed).text, member_count(document, "unsupported").text);
    if (random > 0) {
        print_line(STYLE_FAINT, "%s random op%s cannot be checked.", count_text(random).text,
                   plural(random));
    }
    print_failures(member(document, "failures"));
    print_unsupported(member(document, "unsupported_ops"));
    print_closing(document);
}
