#include "extension/user_process.h"

#include "extension/registration.h"
#include "sql/process.h"

static bool dispatch_event(const tr_process_handler *code, tr_process_event event, tailrace_task *task) {
    const tailrace_process *descriptor = &((const tr_user_process *)code)->descriptor;
    tailrace_task_callback *callback = nullptr;
    switch (event) {
    case TR_ON_OPEN:
        task->instance = descriptor->user;
        return !descriptor->open || descriptor->open(descriptor->user, task, &task->instance) == TAILRACE_OK;
    case TR_ON_ROWS: callback = descriptor->on_rows; break;
    case TR_ON_TIMERS: callback = descriptor->on_timers; break;
    case TR_ON_POLL: callback = descriptor->on_poll; break;
    case TR_ON_DRAIN: callback = descriptor->on_drain; break;
    case TR_ON_PAUSE: callback = descriptor->on_pause; break;
    case TR_ON_END: callback = descriptor->on_end; break;
    case TR_ON_CLOSE:
        if (descriptor->close) descriptor->close(task->instance);
    }
    return !callback || callback(task->instance, task) == TAILRACE_OK;
}

static const char *validate_descriptor(const tailrace_process *descriptor) {

    if (!descriptor->on_rows) return "it has no `on_rows`";
    if (!descriptor->inputs || !descriptor->input_count) return "it has no input";
    if (!descriptor->outputs || !descriptor->output_count) return "it has no output, so no job would run it";
    for (const tailrace_input *input = descriptor->inputs; input < descriptor->inputs + descriptor->input_count;
         input++) {
        if (!input->query) return "an input has no query";
        if ((unsigned)input->routing > TAILRACE_BY_NUMBER) return "an input's `routing` has an unknown value";
        if (input->key_columns > INT16_MAX) return "an input's key has too many columns";
        if ((input->key_columns > 0) != (input->routing == TAILRACE_BY_KEY))
            return "an input needs both TAILRACE_BY_KEY and `key_columns`, or neither";
    }
    for (const tailrace_table *output = descriptor->outputs; output < descriptor->outputs + descriptor->output_count;
         output++) {
        if (!output->table || !output->columns) return "an output has no table or no columns";
        if ((unsigned)output->changelog > TAILRACE_UPSERTS) return "an output's `changelog` has an unknown value";
    }
    return nullptr;
}

static tr_status add_input(tr_sql_session *sql, tr_process *process, const tailrace_input *input, tr_error *err) {
    static const tr_routing routings[] = {
        [TAILRACE_SAME_WORKER] = TR_FORWARD, [TAILRACE_BY_KEY] = TR_BY_KEY,
        [TAILRACE_BROADCAST] = TR_BROADCAST, [TAILRACE_IN_TURN] = TR_ROUND_ROBIN,
        [TAILRACE_ONE_WORKER] = TR_GATHER,   [TAILRACE_BY_NUMBER] = TR_CUSTOM_PARTITION};
    int key_count = input->routing == TAILRACE_BY_NUMBER ? 1 : (int)input->key_columns;
    return tr_process_add_input(sql, process, input->query, routings[input->routing], key_count, err);
}

tr_status tr_define_user_process(tr_user_extensions *extensions, const char *name, const tailrace_process *descriptor,
                                 tr_error *err) {
    static const unsigned changes[] = {
        [TAILRACE_INSERTS] = TR_INSERTS_ONLY, [TAILRACE_RETRACTIONS] = TR_ALL_CHANGES, [TAILRACE_UPSERTS] = TR_UPSERTS};

    if (!name || !*name) return tr_fail(err, TR_BAD_SQL, "cannot define a process without a name");
    if (validate_descriptor(descriptor))
        return tr_fail(err, TR_BAD_SQL, "cannot define process '%s': %s", name, validate_descriptor(descriptor));

    tr_sql_session *sql = extensions->sql;
    tr_arena *arena = extensions->arena;
    tr_user_process *defined = TR_NEW(arena, tr_user_process);
    *defined = (tr_user_process){.code = {dispatch_event, descriptor->on_timers != nullptr}, .descriptor = *descriptor};
    tr_process *process = tr_sql_create_process(sql, name, descriptor->uid);
    for (size_t i = 0; i < descriptor->input_count; i++) TR_TRY(add_input(sql, process, &descriptor->inputs[i], err));
    for (const tailrace_table *output = descriptor->outputs; output < descriptor->outputs + descriptor->output_count;
         output++)
        TR_TRY(tr_process_add_output(sql, process, output->table, output->columns, changes[output->changelog], err));
    process->spec.code = &defined->code; /* Set last, so that the tables of a failed definition cannot be read. */
    defined->next = extensions->processes;
    extensions->processes = defined;
    return TR_OK;
}
