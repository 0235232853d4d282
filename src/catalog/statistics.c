#include "catalog/statistics.h"

#include <math.h>

#include "column/number_text.h"

const char *tr_make_statistic_key(tr_arena *arena, const char *column_name, tr_statistic statistic) {
    static const char *const names[] = {
        [TR_DISTINCT_COUNT] = "distinct-count", [TR_MINIMUM] = "min", [TR_MAXIMUM] = "max"};
    return tr_arena_printf(arena, TR_STATISTICS_PREFIX "%s.%s", names[statistic], column_name);
}

bool tr_has_range_statistics(const tr_type *type) {
    return tr_is_exact(type) || type->kind == TR_DATE || (tr_is_timestamp(type) && type->precision <= 3);
}

/* `*value` is unchanged if there is no such option. */
static tr_status read_number(const tr_options *options, const char *key, double *value, tr_error *err) {
    const tr_option *option = tr_options_find(options, key);
    if (!option || (tr_parse_double(tr_bytes_from_string(option->value), value) && isfinite(*value))) return TR_OK;
    return tr_reject_option(option, "a finite number", err);
}

static tr_status read_column(tr_arena *arena, const tr_options *options, tr_field column,
                             tr_column_statistics *statistics, tr_error *err) {
    double values[] = {[TR_DISTINCT_COUNT] = NAN, [TR_MINIMUM] = NAN, [TR_MAXIMUM] = NAN};
    for (tr_statistic statistic = TR_DISTINCT_COUNT; statistic <= TR_MAXIMUM; statistic++)
        TR_TRY(read_number(options, tr_make_statistic_key(arena, column.name, statistic), &values[statistic], err));
    if (values[TR_DISTINCT_COUNT] >= 1) statistics->distinct_count = values[TR_DISTINCT_COUNT];
    if (values[TR_MINIMUM] <= values[TR_MAXIMUM] && tr_has_range_statistics(column.type))
        *statistics = (tr_column_statistics){statistics->distinct_count, true, values[TR_MINIMUM], values[TR_MAXIMUM]};
    return TR_OK;
}

tr_status tr_apply_statistics(tr_arena *arena, const tr_options *options, const tr_type *row, tr_table_traits *traits,
                              tr_error *err) {
    if (!traits->bounded || !tr_options_find(options, TR_ROW_COUNT_OPTION)) return TR_OK;
    TR_TRY(tr_options_get_int(options, TR_ROW_COUNT_OPTION, 0, INT64_MAX, &traits->row_count, err));
    tr_column_statistics *columns = TR_NEW_ARRAY(arena, tr_column_statistics, row->fields.count);
    for (int i = 0; i < row->fields.count; i++) {
        if (traits->column_statistics) columns[i] = traits->column_statistics[i];
        TR_TRY(read_column(arena, options, row->fields.items[i], &columns[i], err));
    }
    traits->column_statistics = columns;
    return TR_OK;
}
