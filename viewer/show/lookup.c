#include "viewer/show/show.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/trace/describe.h"
#include "viewer/util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

EMBED(lookup_sql, "store/queries/lookup.sql");

/* STEP/STEM#NUMBER, then .N or .inN for a tensor. */
struct uid {
    const char *text;
    int64_t step, number, position;
    char *stem;
    const char *operand; /* the query that finds the tensor; NULL for anything else */
};

static bool parse_number(const char **at, int64_t *number) {
    char *end = NULL;
    bool ok = isdigit((unsigned char)**at);
    *number = strtoll(*at, &end, 10);
    *at = end;
    return ok;
}

static bool parse_uid(const char *text, struct uid *uid) {
    const char *at = text;
    const char *mark = strrchr(text, '#');
    if (!parse_number(&at, &uid->step) || *at != '/' || !mark || mark < at) {
        return false;
    }
    uid->stem = format_text("%.*s", (int)(mark - at - 1), at + 1);
    at = mark + 1;
    if (!parse_number(&at, &uid->number)) {
        return false;
    }
    if (*at == '.') {
        bool is_input = text_starts_with(at, ".in");
        uid->operand = is_input ? "input" : "output";
        at += strlen(is_input ? ".in" : ".");
        return parse_number(&at, &uid->position) && !*at;
    }
    return !*at;
}

static sqlite3_stmt *query_uid(const struct process *process, const char *name,
                               const struct uid *uid) {
    return store_query(process->store, lookup_sql, name, "iiiti", process->first_id,
                       process->end_id, uid->step, uid->stem, uid->number);
}

static json_t *describe_ops(struct store *store, sqlite3_stmt *ids) {
    json_t *ops = json_array();
    while (store_next(store, ids)) {
        json_array_append_new(ops, describe_op(store, sqlite3_column_int64(ids, 0)));
    }
    return ops;
}

/* Takes `members`. */
static json_t *of_kind(const char *kind, json_t *members) {
    json_t *document = json_pack("{ss}", "kind", kind);
    json_object_update_new(document, members);
    return document;
}

static json_t *find_tensor(const struct process *process, int64_t op_id, const struct uid *uid) {
    struct store *store = process->store;
    sqlite3_stmt *row = store_query(store, lookup_sql, uid->operand, "ii", op_id, uid->position);
    if (!store_next(store, row)) {
        return NULL;
    }
    int64_t id = sqlite3_column_int64(row, 0);
    json_t *tensor = of_kind("tensor", describe_tensor(store, id));
    json_object_set_new(tensor, "producer", describe_op(store, sqlite3_column_int64(row, 1)));
    row = store_query(store, lookup_sql, "readers", "iii", process->first_id, process->end_id, id);
    json_object_set_new(tensor, "readers", describe_ops(store, row));
    return tensor;
}

static json_t *find_op(const struct process *process, const struct uid *uid) {
    struct store *store = process->store;
    sqlite3_stmt *row = query_uid(process, "op", uid);
    if (!store_next(store, row)) {
        return NULL;
    }
    int64_t id = sqlite3_column_int64(row, 0);
    if (uid->operand) {
        return find_tensor(process, id, uid);
    }
    json_t *op = of_kind("op", describe_op_fully(store, id));
    json_t *nodes = json_array();
    for (row = store_query(store, lookup_sql, "nodes_of_op", "i", id); store_next(store, row);) {
        json_array_append_new(nodes, json_from_text(store_column_text(row, 0)));
    }
    json_object_set_new(op, "grad_nodes", nodes);
    return op;
}

static json_t *find_api_call(const struct process *process, const struct uid *uid) {
    json_t *ops = describe_ops(process->store, query_uid(process, "api", uid));
    if (json_array_size(ops) == 0) {
        json_decref(ops);
        return NULL;
    }
    return of_kind("api", json_pack("{so so}", "uid", json_from_text(uid->text), "ops", ops));
}

static json_t *find_grad_node(const struct process *process, const struct uid *uid) {
    struct store *store = process->store;
    sqlite3_stmt *row = query_uid(process, "grad_node", uid);
    if (!store_next(store, row)) {
        return NULL;
    }
    sqlite3_stmt *ops = store_query(store, lookup_sql, "ops_of_node", "iii", process->first_id,
                                    process->end_id, sqlite3_column_int64(row, 0));
    return of_kind("grad_node", json_pack("{so so so so}", "uid", json_from_text(uid->text), "name",
                                          json_from_text(store_column_text(row, 2)), "forward_op",
                                          describe_op(store, sqlite3_column_int64(row, 1)), "ops",
                                          describe_ops(store, ops)));
}

static json_t *find_in_process(const struct process *process, const struct uid *uid) {
    json_t *found = find_op(process, uid);
    if (found || uid->operand) {
        return found;
    }
    found = find_api_call(process, uid);
    return found ? found : find_grad_node(process, uid);
}

/* Workers are searched only if no other process has the uid. */
static json_t *find_once(const struct process_list *process_list, const struct uid *uid) {
    json_t *found = NULL;
    for (int workers = 0; workers <= 1 && !found; workers++) {
        for (int64_t i = 0; i < process_list->processes.count; i++) {
            const struct process *process = &process_list->processes.items[i];
            json_t *here = process->is_worker == workers ? find_in_process(process, uid) : NULL;
            if (here && found) {
                print_error(
                    "several processes of %s have %s; choose one with --rank or --process, which "
                    "`opsum show` lists",
                    process_list->run->path, uid->text);
                json_decref(here);
                json_decref(found);
                return NULL;
            }
            if (here) {
                found = here;
            }
        }
    }
    if (!found && run_ok(process_list->run)) {
        print_error("%s has no %s; take a uid from `opsum diff`, or from the `ops` view",
                    process_list->run->path, uid->text);
    }
    return found;
}

json_t *show_look_up_uid(const struct process_list *process_list, const char *text) {
    struct uid uid = {.text = text};
    bool ok =
        parse_uid(text, &uid) ||
        FAIL("'%s' is not a uid; an op's looks like 3/addmm#12, and a tensor's like 3/addmm#12.0",
             text);
    json_t *found = ok ? find_once(process_list, &uid) : NULL;
    free(uid.stem);
    return found;
}
