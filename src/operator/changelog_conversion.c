/* changelog_conversion.c: TO_CHANGELOG and FROM_CHANGELOG, which move each row's change kind into a column and back. */
#include "base/cleanup.h"
#include "column/value_text.h"
#include "operator/registry.h"

static tr_batch select_rows(tr_operator *op, const tr_batch *rows, tr_selection selection) {
    return selection.count == rows->row_count ? *rows : tr_batch_gather(op->scratch, rows, selection);
}

static void clear_deleted_values(tr_operator *op, tr_batch *rows, const uint8_t *changes) {
    tr_selection sources = {TR_RAW_ARRAY(op->scratch, uint32_t, rows->row_count), rows->row_count};
    for (uint32_t row = 0; row < rows->row_count; row++)
        sources.rows[row] = changes[row] == TR_DELETE ? TR_NO_ROW : row;
    for (int i = 0; i < rows->column_count - 1; i++)
        if (tr_ints_find(op->node->stream_function.keys, i) < 0)
            rows->columns[i] = tr_vector_gather_padded(op->scratch, &rows->columns[i], sources);
}

static tr_status convert_to_changelog(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    const tr_stream_function_spec *spec = &op->node->stream_function;
    tr_selection mapped = {TR_RAW_ARRAY(op->scratch, uint32_t, rows->row_count), 0};
    uint8_t *changes = TR_RAW_ARRAY(op->scratch, uint8_t, rows->row_count);
    for (uint32_t row = 0; row < rows->row_count; row++) {
        const tr_change change = tr_batch_get_change(rows, row);
        mapped.rows[mapped.count] = row;
        changes[mapped.count] = (uint8_t)change;
        mapped.count += spec->mapped_changes >> change & 1;
    }
    const tr_batch selected = select_rows(op, rows, mapped);
    tr_batch out = tr_batch_make(op->scratch, rows->column_count + 1, mapped.count);
    for (int i = 0; i < rows->column_count; i++) out.columns[i] = selected.columns[i];
    out.columns[rows->column_count] =
        (tr_vector){tr_type_get_child(op->node->row, rows->column_count), mapped.count, changes};
    if (spec->has_partial_deletes) clear_deleted_values(op, &out, changes);
    return tr_emit_mapped(op, &out, mapped.rows, err);
}

static tr_status reject_operation_code(tr_operator *op, const tr_batch *rows, size_t row, tr_error *err) {
    TR_SCOPED_BUFFER(code);
    tr_value_write(&code, &rows->columns[rows->column_count - 2], row, TR_TEXT_LITERAL, nullptr);
    tr_error_set(err, TR_BAD_DATA, op->node->pos, "the op_mapping of FROM_CHANGELOG has no operation code %.*s",
                 (int)code.length, code.data);
    tr_error_set_hint(err, "add the code to op_mapping, or pass error_handling => 'SKIP' to drop such rows");
    return tr_reject_row(op, rows, row, err);
}

static tr_status convert_from_changelog(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    const tr_vector *changes = &rows->columns[rows->column_count - 1];
    tr_selection mapped = {TR_RAW_ARRAY(op->scratch, uint32_t, rows->row_count), 0};
    for (uint32_t row = 0; row < rows->row_count; row++) {
        if (tr_is_null(changes, row))
            TR_TRY(reject_operation_code(op, rows, row, err));
        else
            mapped.rows[mapped.count++] = row;
    }
    tr_batch out = select_rows(op, rows, mapped);
    out.changes = op->node->changes == TR_INSERTS_ONLY ? nullptr : out.columns[out.column_count - 1].values;
    return tr_emit_mapped(op, &out, mapped.rows, err);
}

const tr_operator_ops tr_to_changelog_ops = {sizeof(tr_operator), .batch = convert_to_changelog};
const tr_operator_ops tr_from_changelog_ops = {sizeof(tr_operator), .batch = convert_from_changelog};
