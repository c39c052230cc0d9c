#include "viewer/report/text/verify_text.h"

#include "viewer/report/text/phrases.h"

enum { FAILURES_IN_FULL = 5, FAILURES_LISTED = 25, INPUTS_LISTED = 6, CAUSES_LISTED = 20 };

static void print_known(const json_t *known) {
    if (!known) {
        return;
    }
    struct phrase versions = phrase("%s", "");
    FOR_ITEMS(version, member(known, "versions")) {
        versions = phrase("%s%s%s", versions.text, version_index ? " and " : "",
                          value_phrase(version).text);
    }
    print_field("known", "like a fault of %s %s. %s.", member_text(known, "library", "?"),
                versions.text, member_text(known, "cause", "?"));
}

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
    print_known(member(failure, "known"));
    if (member_integer(failure, "compared") == 0) {
        print_field("output", "%s", member_text(failure, "detail", "?"));
        return;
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
            print_op_row("", member(failure, "op"),
                         member(failure, "known") ? " (a known fault)" : "");
        }
    }
    if (json_array_size(failures) > FAILURES_LISTED) {
        print_line(STYLE_FAINT, "  and %s more, which --json lists",
                   count_text((int64_t)json_array_size(failures) - FAILURES_LISTED).text);
    }
}

static void print_further_groups(const json_t *groups) {
    if (json_array_size(groups) > CAUSES_LISTED) {
        print_line(STYLE_FAINT, "  and %s more, which --json lists",
                   count_text((int64_t)json_array_size(groups) - CAUSES_LISTED).text);
    }
}

static void print_causes(const char *heading, const json_t *groups) {
    if (json_array_size(groups) > 0) {
        print_heading("%s", heading);
    }
    FOR_ITEMS(group, groups) {
        if (group_index < CAUSES_LISTED) {
            print_line(STYLE_PLAIN, "  %s x %s, first %s: %s", member_count(group, "count").text,
                       member_text(group, "name", "?"),
                       member_text(member(group, "first"), "uid", "?"),
                       member_text(group, "reason", "no reason was recorded"));
        }
    }
    print_further_groups(groups);
}

static void print_compiled(const json_t *groups, const json_t *notices) {
    if (json_array_size(groups) > 0 || json_array_size(notices) > 0) {
        print_heading("Inside compiled code, and so not checked");
    }
    FOR_ITEMS(group, groups) {
        if (group_index < CAUSES_LISTED) {
            print_line(STYLE_PLAIN, "  %s x %s, first %s", member_count(group, "count").text,
                       member_text(group, "name", "?"),
                       member_text(member(group, "first"), "uid", "?"));
        }
    }
    print_further_groups(groups);
    FOR_ITEMS(notice, notices) { print_line(STYLE_FAINT, "  %s", value_phrase(notice).text); }
}

/* " (aten::sort, ...)": the name of the largest group, or "" if there is none. */
static struct phrase names_phrase(const json_t *groups) {
    if (json_array_size(groups) == 0) {
        return phrase("%s", "");
    }
    return phrase(" (%s%s)", member_text(json_array_get(groups, 0), "name", "?"),
                  json_array_size(groups) > 1 ? ", ..." : "");
}

static void print_headline(const json_t *document) {
    int64_t failed = member_integer(document, "failed");
    int64_t compiled = member_integer(document, "compiled");
    enum style style = STYLE_WARNING;
    if (failed > 0) {
        style = STYLE_BAD;
    } else if (member_integer(document, "passed") > 0) {
        style = STYLE_GOOD;
    }
    int64_t partial = member_integer(document, "partial");
    struct phrase in_part = phrase(" (%s only in part)", count_text(partial).text);
    struct phrase unseen =
        phrase(", %s call%s of compiled code%s", count_text(compiled).text, plural(compiled),
               names_phrase(member(document, "compiled_ops")).text);
    print_line(style, "%s: %s of %s op%s checked: %s failed, %s passed%s; %s unsupported%s%s",
               member_text(document, "verdict", ""), member_count(document, "checked").text,
               member_count(document, "ran").text, plural(member_integer(document, "ran")),
               count_text(failed).text, member_count(document, "passed").text,
               partial > 0 ? in_part.text : "", member_count(document, "unsupported").text,
               names_phrase(member(document, "unsupported_ops")).text,
               compiled > 0 ? unseen.text : "");
}

static void print_left_out(const json_t *document) {
    int64_t random = member_integer(document, "random");
    int64_t tried = member_integer(document, "checked") + member_integer(document, "unsupported");
    int64_t not_chosen = member_integer(document, "ran") - tried - random;
    if (not_chosen > 0) {
        print_line(STYLE_FAINT,
                   "%s other op%s ran unchecked: --verify takes the first call with each set of "
                   "shapes and arguments, and --verify=all takes every call.",
                   count_text(not_chosen).text, plural(not_chosen));
    }
    if (random > 0) {
        print_line(STYLE_FAINT, "%s random op%s cannot be checked.", count_text(random).text,
                   plural(random));
    }
    if (member_is_true(document, "filtered")) {
        print_line(STYLE_FAINT, "The ops that the recording's options left out are not counted.");
    }
}

void verify_text_print(const json_t *document) {
    print_headline(document);
    print_left_out(document);
    print_failures(member(document, "failures"));
    print_causes("Passed only in part", member(document, "partial_ops"));
    print_causes("Unsupported", member(document, "unsupported_ops"));
    print_compiled(member(document, "compiled_ops"), member(document, "opaque"));
    print_closing(document);
}
