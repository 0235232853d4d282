#include "connector/iceberg/table/task_reader.h"

#include "base/cleanup.h"
#include "column/row.h"
#include "connector/iceberg/table/avro_reader.h"
#include "format/parquet/reader.h"

static constexpr size_t DELETE_BATCH_ROWS = 1024;

typedef struct {
    const tr_iceberg_equality_group *group;
    tr_ints columns; /* Indexes into the reader's. */
} equality_test;

typedef struct {
    tr_iceberg_positions positions;
    TR_LIST(equality_test) equalities;
} delete_filter;

struct tr_iceberg_task_reader {
    const tr_iceberg_read_config *config;
    const tr_iceberg_file *file;
    tr_arena *arena, *scratch;
    tr_iceberg_columns columns; /* Those of `config`, and then others that equality deletes need. */
    tr_vector *constants;       /* For each column, its value if the file lacks it. Otherwise `type` is nullptr. */
    delete_filter deletes, *next_deletes;
    tr_parquet_read_options options;
    tr_parquet_file *parquet_file;
    tr_parquet_reader *parquet;
    tr_iceberg_avro_reader *avro; /* Instead of the two above. */
};

static void close_input(void *input) { tr_file_reader_close(input); }
static void close_file(void *file) { tr_parquet_file_close(file); }
static void close_reader(void *reader) { tr_parquet_reader_close(reader); }

static tr_status open_input(tr_arena *arena, tr_iceberg_handle *handle, const tr_iceberg_file *file,
                            tr_file_reader **input, tr_error *err) {
    if (file->key_metadata.length) return tr_fail(err, TR_UNSUPPORTED, "encrypted files are not supported");
    tr_path path;
    TR_TRY(tr_iceberg_resolve_file(handle, arena, file->path, &path, err));
    TR_TRY(tr_file_reader_open(path, input, err));
    tr_arena_on_destroy(arena, close_input, *input);
    return TR_OK;
}

/* ---- Deletes ---- */

typedef void row_consumer(void *user, tr_arena *scratch, const tr_iceberg_file *file, const tr_batch *rows);

/* A deleted key for which the filter is not true belongs to rows that the scan does not need, so it may be skipped. */
static void apply_key_filter(tr_arena *arena, const tr_iceberg_read_config *data_config,
                             tr_iceberg_read_config *config) {
    config->filter = data_config->filter;
    for (int i = 0; i < config->columns.count && config->filter; i++) {
        tr_iceberg_column key = config->columns.items[i];
        int index = tr_iceberg_find_column_index(data_config->columns, key.field->id);
        bool is_filtered = index >= 0 && tr_type_equal(data_config->columns.items[index].type, key.type);
        TR_PUSH(arena, config->filter_columns, is_filtered ? data_config->filter_columns.items[index] : -1);
    }
}

static tr_status read_delete_file(const tr_iceberg_read_config *data_config, const tr_iceberg_file *file,
                                  tr_iceberg_columns columns, row_consumer *consume, void *user, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_read_config config = {data_config->handle, data_config->metadata, columns,
                                     .batch_rows = DELETE_BATCH_ROWS};
    if (file->content == TR_ICEBERG_EQUALITY_DELETES) apply_key_filter(arena, data_config, &config);
    tr_iceberg_task_reader *reader;
    tr_iceberg_task task = {file};
    TR_TRY(tr_iceberg_open_task(arena, &config, (tr_iceberg_read_range){&task, .end_offset = INT64_MAX}, &reader, err));
    tr_iceberg_rows rows;
    tr_status status;
    while ((status = tr_iceberg_read_task(reader, &rows, err)) == TR_OK)
        consume(user, reader->scratch, file, &rows.batch);
    return status == TR_CLOSED ? TR_OK : status;
}

static void add_deleted_keys(void *user, tr_arena *scratch, const tr_iceberg_file *file, const tr_batch *rows) {
    const tr_bytes *keys = tr_rows_encode(scratch, rows);
    for (size_t row = 0; row < rows->row_count; row++) {
        int64_t *sequence_number = tr_iceberg_map_insert(user, keys[row]);
        *sequence_number = TR_MAX(*sequence_number, file->sequence_number);
    }
}

static tr_status load_group(const tr_iceberg_read_config *config, tr_iceberg_equality_group *group, tr_error *err) {
    TR_SCOPED_LOCK(&group->lock);
    for (int i = 0; i < group->files.count && !group->is_loaded; i++)
        TR_TRY(read_delete_file(config, group->files.items[i], group->columns, add_deleted_keys,
                                &group->sequence_numbers, err));
    group->is_loaded = true;
    return TR_OK;
}

typedef struct {
    const tr_iceberg_task_reader *reader;
    tr_iceberg_positions *positions;
} position_target;

static void add_deleted_positions(void *user, tr_arena *scratch, const tr_iceberg_file *file, const tr_batch *rows) {
    const position_target *target = user;
    const tr_iceberg_file *data = target->reader->file;
    tr_bytes path = tr_bytes_from_string(data->path);
    for (size_t row = 0; row < rows->row_count; row++) {
        int64_t position = TR_VALUES(&rows->columns[1], int64_t)[row];
        if (position >= 0 && position < data->record_count && !tr_is_null(&rows->columns[1], row) &&
            tr_bytes_equal(tr_get_bytes(&rows->columns[0], row), path))
            tr_iceberg_add_position(target->reader->arena, target->positions, position);
    }
}

static tr_status load_deletion_vector(const tr_iceberg_task_reader *self, const tr_iceberg_file *file,
                                      tr_iceberg_positions *positions, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_file_reader *input;
    TR_TRY(open_input(arena, self->config->handle, file, &input, err));
    if (file->content_offset < 0 || file->content_size_bytes < 0 ||
        file->content_size_bytes > tr_file_reader_get_size(input))
        return tr_fail(err, TR_BAD_DATA, "its deletion vector is not within '%s'", file->path);
    char *blob = tr_arena_alloc(arena, (size_t)file->content_size_bytes);
    size_t length;
    TR_TRY(tr_file_reader_read(input, file->content_offset, blob, (size_t)file->content_size_bytes, &length, err));
    return tr_iceberg_decode_deletion_vector(self->arena, (tr_bytes){blob, length}, self->file->record_count, positions,
                                             err);
}

static int add_key_column(tr_iceberg_task_reader *self, tr_iceberg_column key) {
    for (int i = 0; i < self->columns.count; i++)
        if (self->columns.items[i].field->id == key.field->id && tr_type_equal(self->columns.items[i].type, key.type))
            return i;
    TR_PUSH(self->arena, self->columns, key);
    return self->columns.count - 1;
}

static tr_status load_deletes(tr_iceberg_task_reader *self, const tr_iceberg_task *task, delete_filter *filter,
                              tr_error *err) {
    tr_iceberg_columns columns = {};
    for (size_t i = 0; task->position_deletes.count && i < TR_COUNT(tr_iceberg_delete_fields); i++)
        TR_TRY(tr_iceberg_add_column(self->arena, &tr_iceberg_delete_fields[i], &columns, err));
    for (int i = 0; i < task->position_deletes.count; i++) {
        const tr_iceberg_file *file = task->position_deletes.items[i];
        TR_TRY(tr_iceberg_is_deletion_vector(file)
                   ? load_deletion_vector(self, file, &filter->positions, err)
                   : read_delete_file(self->config, file, columns, add_deleted_positions,
                                      &(position_target){self, &filter->positions}, err));
    }
    for (int i = 0; i < task->equality_deletes.count; i++) {
        tr_iceberg_equality_group *group = task->equality_deletes.items[i];
        TR_TRY(load_group(self->config, group, err));
        equality_test test = {group};
        for (int j = 0; j < group->columns.count; j++)
            TR_PUSH(self->arena, test.columns, add_key_column(self, group->columns.items[j]));
        TR_PUSH(self->arena, filter->equalities, test);
    }
    return TR_OK;
}

tr_status tr_iceberg_read_position_deletes(tr_arena *arena, const tr_iceberg_read_config *config,
                                           const tr_iceberg_task *task, tr_iceberg_positions *positions,
                                           tr_error *err) {
    tr_iceberg_task_reader reader = {config, task->file, arena};
    delete_filter filter = {*positions};
    TR_TRY(load_deletes(&reader, &(tr_iceberg_task){task->file, task->position_deletes}, &filter, err));
    *positions = filter.positions;
    return TR_OK;
}

static const bool *find_deleted_rows(const tr_iceberg_task_reader *self, const delete_filter *filter,
                                     const tr_batch *rows, const int64_t *positions) {
    bool *is_deleted = TR_RAW_ARRAY(self->scratch, bool, rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++)
        is_deleted[row] = tr_iceberg_has_position(&filter->positions, positions[row]);
    for (int i = 0; i < filter->equalities.count; i++) {
        const equality_test *test = &filter->equalities.items[i];
        tr_batch key_columns = tr_batch_project(self->scratch, rows, test->columns);
        const tr_bytes *keys = tr_rows_encode(self->scratch, &key_columns);
        for (size_t row = 0; row < rows->row_count; row++) {
            const int64_t *deleted_at =
                is_deleted[row] ? nullptr : tr_iceberg_map_find(&test->group->sequence_numbers, keys[row]);
            is_deleted[row] |= deleted_at && *deleted_at > self->file->sequence_number;
        }
    }
    return is_deleted;
}

/* ---- Columns ---- */

static int find_mapped_field(const json_t *entry, const tr_type *file_row) {
    TR_JSON_FOR_EACH (name, json_object_get(entry, "names")) {
        int index = json_is_string(name) ? tr_type_find_field(file_row, json_string_value(name)) : -1;
        if (index >= 0) return index;
    }
    return -1;
}

/* For a file without field IDs: returns a copy of `fields`, which describe the children of `type`, with their names in
 * `file_type` at any depth. A field that `mapping` does not find there is unused. */
static const tr_parquet_field *apply_name_mapping(tr_arena *arena, const json_t *mapping, const tr_type *file_type,
                                                  const tr_type *type, const tr_parquet_field *fields) {
    if (!fields || type->kind != file_type->kind) return fields; /* The Parquet reader reports a mismatch. */
    tr_parquet_field *mapped = tr_arena_copy(arena, fields, (size_t)type->fields.count * sizeof *fields);
    for (int i = 0; i < type->fields.count; i++) {
        const json_t *entry = tr_iceberg_find_mapping_entry(mapping, fields[i].id);
        int index = type->kind == TR_ROW ? find_mapped_field(entry, file_type) : i;
        mapped[i].is_unused = index < 0;
        if (index < 0) continue;
        mapped[i].name = file_type->fields.items[index].name;
        mapped[i].children =
            apply_name_mapping(arena, json_object_get(entry, "fields"), tr_type_get_child(file_type, index),
                               tr_type_get_child(type, i), fields[i].children);
    }
    return mapped;
}

/* A column that the file lacks has its identity partition's value, or else its initial default. */
static tr_status make_constant(const tr_iceberg_task_reader *self, tr_iceberg_column column, tr_vector *constant,
                               tr_error *err) {
    if (column.field->id == TR_ICEBERG_FILE_ID) {
        *constant = tr_vector_make(self->arena, column.type, 1);
        TR_VALUES(constant, tr_bytes)[0] = tr_bytes_from_string(self->file->path);
        return TR_OK;
    }
    const tr_iceberg_spec *spec = tr_iceberg_find_spec(self->config->metadata, self->file->spec_id);
    for (int i = 0; i < spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &spec->fields.items[i];
        if (field->transform != TR_ICEBERG_IDENTITY || field->source.id != column.field->id) continue;
        tr_builder builder = tr_builder_make(self->arena, column.type, 1);
        if (!tr_iceberg_build_value(column.field, self->file->partition[i], &builder))
            return tr_fail(err, TR_BAD_DATA, "its partition value does not fit column '%s'", column.field->name);
        *constant = tr_builder_finish(&builder);
        return TR_OK;
    }
    return tr_iceberg_make_default(self->arena, column, column.field->initial_default, constant, err);
}

static bool has_field_id(const tr_iceberg_task_reader *self, int field_id) {
    return self->avro ? tr_iceberg_avro_has_field_id(self->avro, field_id)
                      : tr_parquet_file_has_field_id(self->parquet_file, field_id);
}

static tr_status check_nested_defaults(const tr_iceberg_task_reader *self, const tr_iceberg_field *parent,
                                       tr_error *err) {
    for (int i = 0; i < parent->children.count; i++) {
        const tr_iceberg_field *field = &parent->children.items[i];
        if (field->initial_default && !has_field_id(self, field->id))
            return tr_fail(err, TR_UNSUPPORTED, "the default of the nested field '%s' is not supported", field->name);
        TR_TRY(check_nested_defaults(self, field, err));
    }
    return TR_OK;
}

static tr_status prepare_column(tr_iceberg_task_reader *self, int index, bool is_in_file, tr_error *err) {
    tr_iceberg_column column = self->columns.items[index];
    if (is_in_file) return check_nested_defaults(self, column.field, err);
    if (self->file->content != TR_ICEBERG_DATA)
        return tr_fail(err, TR_BAD_DATA, "it lacks the column '%s'", column.field->name);
    return make_constant(self, column, &self->constants[index], err);
}

static const json_t *parse_name_mapping(const tr_iceberg_task_reader *self) {
    const char *text = tr_options_get_string(&self->config->metadata->properties, "schema.name-mapping.default", "");
    return tr_json_parse(self->arena, tr_bytes_from_string(text));
}

static tr_status match_columns(tr_iceberg_task_reader *self, const tr_parquet_file *file, tr_error *err) {
    tr_arena *arena = self->arena;
    const tr_iceberg_read_config *config = self->config;
    const tr_type *file_row =
        tr_parquet_file_has_field_ids(file) ? nullptr : tr_parquet_file_infer_type(file, true, arena);
    const json_t *mapping = file_row ? parse_name_mapping(self) : nullptr;
    self->options = (tr_parquet_read_options){.row = tr_iceberg_make_row_type(arena, self->columns),
                                              .fields = tr_iceberg_make_parquet_fields(arena, self->columns),
                                              .filter = config->filter,
                                              .batch_rows = config->batch_rows};
    if (mapping)
        self->options.fields = apply_name_mapping(arena, mapping, file_row, self->options.row, self->options.fields);
    for (int i = 0; i < self->columns.count; i++) {
        const tr_iceberg_field *field = self->columns.items[i].field;
        bool is_in_file = mapping    ? !self->options.fields[i].is_unused
                          : file_row ? tr_type_find_field(file_row, field->name) >= 0
                                     : tr_parquet_file_has_field_id(file, field->id);
        TR_PUSH(arena, self->options.filter_columns,
                i < config->filter_columns.count && !tr_is_interval(self->columns.items[i].type)
                    ? config->filter_columns.items[i]
                    : -1);
        TR_TRY(prepare_column(self, i, is_in_file, err));
        if (!is_in_file)
            self->options.filter = nullptr; /* The Parquet reader would test NULL instead of the constant. */
    }
    return TR_OK;
}

static tr_status open_parquet(tr_iceberg_task_reader *self, tr_file_reader *input, tr_iceberg_read_range range,
                              tr_error *err) {
    tr_arena *arena = self->arena;
    tr_parquet_file *file;
    TR_TRY(tr_parquet_file_open(input, &file, err));
    tr_arena_on_destroy(arena, close_file, file);
    self->parquet_file = file;
    TR_TRY(match_columns(self, file, err));
    int64_t end_row = tr_parquet_file_get_row_count(file), first_row = end_row;
    for (int i = tr_parquet_file_get_row_group_count(file) - 1; i >= 0; i--) {
        tr_parquet_row_group_info group = tr_parquet_file_get_row_group(file, i);
        if (group.offset >= range.first_offset) first_row = group.first_row;
        if (group.offset >= range.end_offset) end_row = group.first_row;
    }
    TR_TRY(tr_parquet_reader_open(file, &self->options, TR_MIN(TR_MAX(first_row, range.first_position), end_row),
                                  end_row, &self->parquet, err));
    tr_arena_on_destroy(arena, close_reader, self->parquet);
    return TR_OK;
}

static tr_status open_avro(tr_iceberg_task_reader *self, tr_file_reader *input, tr_iceberg_read_range range,
                           tr_error *err) {
    tr_iceberg_avro_options options = {self->columns,      parse_name_mapping(self), self->config->batch_rows,
                                       range.first_offset, range.end_offset,         range.first_position};
    TR_TRY(tr_iceberg_open_avro(self->arena, input, &options, &self->avro, err));
    for (int i = 0; i < self->columns.count; i++)
        TR_TRY(prepare_column(self, i, has_field_id(self, self->columns.items[i].field->id), err));
    return TR_OK;
}

static tr_status open_task(tr_iceberg_task_reader *self, tr_iceberg_read_range range, tr_error *err) {
    tr_arena *arena = self->arena;
    bool is_avro = strcmp(self->file->format, TR_ICEBERG_AVRO) == 0;
    if (!is_avro && strcmp(self->file->format, TR_ICEBERG_PARQUET) != 0)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "data in the format %s is not supported", self->file->format),
                            "rewrite the table's files as Parquet");
    TR_TRY(load_deletes(self, range.task, &self->deletes, err));
    if (range.next_task) {
        self->next_deletes = TR_NEW(arena, delete_filter);
        TR_TRY(load_deletes(self, range.next_task, self->next_deletes, err));
    }
    tr_file_reader *input;
    TR_TRY(open_input(arena, self->config->handle, self->file, &input, err));
    self->constants = TR_NEW_ARRAY(arena, tr_vector, self->columns.count);
    return (is_avro ? open_avro : open_parquet)(self, input, range, err);
}

static tr_status add_file_context(const tr_iceberg_task_reader *self, tr_status status, tr_error *err) {
    if (status != TR_OK && status != TR_CLOSED && status != TR_IO)
        tr_error_add_prefix(err, "cannot read '%s'", self->file->path);
    return status;
}

tr_status tr_iceberg_open_task(tr_arena *arena, const tr_iceberg_read_config *config, tr_iceberg_read_range range,
                               tr_iceberg_task_reader **reader, tr_error *err) {
    tr_iceberg_task_reader *self = *reader = TR_NEW(arena, tr_iceberg_task_reader);
    *self = (tr_iceberg_task_reader){
        config, range.task->file, arena, tr_arena_create_child(arena), {config->columns.items, config->columns.count}};
    return add_file_context(self, open_task(self, range, err), err);
}

/* A NULL in a lineage column stands for a value that the row inherits from its file. */
static tr_vector inherit_lineage(const tr_iceberg_task_reader *self, int field_id, const tr_vector *stored,
                                 const int64_t *positions) {
    if (self->file->first_row_id == TR_ICEBERG_ABSENT) return *stored;
    tr_vector values = tr_vector_make(self->scratch, stored->type, stored->row_count);
    for (size_t row = 0; row < stored->row_count; row++) TR_VALUES(&values, int64_t)
    [row] = !tr_is_null(stored, row)        ? TR_VALUES(stored, int64_t)[row]
            : field_id == TR_ICEBERG_ROW_ID ? self->file->first_row_id + positions[row]
                                            : self->file->sequence_number;
    return values;
}

static tr_status read_file_rows(tr_iceberg_task_reader *self, tr_parquet_rows *rows, tr_error *err) {
    if (!self->avro) return tr_parquet_reader_read(self->parquet, rows, err);
    *rows = (tr_parquet_rows){};
    TR_TRY(tr_iceberg_read_avro(self->avro, self->scratch, &rows->batch, &rows->first_row, err));
    rows->next_row = rows->first_row + (int64_t)rows->batch.row_count;
    return TR_OK;
}

tr_status tr_iceberg_read_task(tr_iceberg_task_reader *self, tr_iceberg_rows *rows, tr_error *err) {
    tr_arena *scratch = self->scratch;
    tr_arena_reset(scratch);
    tr_parquet_rows read;
    TR_TRY(add_file_context(self, read_file_rows(self, &read, err), err));
    size_t row_count = read.batch.row_count;
    int64_t *positions = TR_RAW_ARRAY(scratch, int64_t, row_count);
    for (size_t row = 0; row < row_count; row++)
        positions[row] = read.first_row + (int64_t)(read.offsets ? read.offsets[row] : row);
    tr_batch batch = tr_batch_make(scratch, self->columns.count, row_count);
    for (int i = 0; i < self->columns.count; i++) {
        tr_iceberg_column column = self->columns.items[i];
        batch.columns[i] = row_count == 0            ? tr_vector_make(scratch, column.type, 0)
                           : self->constants[i].type ? tr_vector_repeat(scratch, &self->constants[i], 0, row_count)
                                                     : read.batch.columns[i];
        if (!self->avro && tr_type_get_child(self->options.row, i) != column.type) /* It has intervals. */
            batch.columns[i] = tr_iceberg_convert_vector(scratch, &batch.columns[i], column.type);
        if (column.field->id == TR_ICEBERG_POSITION_ID)
            batch.columns[i] = (tr_vector){.type = column.type,
                                           .row_count = row_count,
                                           .values = tr_arena_copy(scratch, positions, row_count * sizeof *positions)};
        if (column.field->id == TR_ICEBERG_ROW_ID || column.field->id == TR_ICEBERG_LAST_UPDATED_ID)
            batch.columns[i] = inherit_lineage(self, column.field->id, &batch.columns[i], positions);
    }
    *rows = (tr_iceberg_rows){batch, positions, read.next_row};
    rows->batch.column_count = self->config->columns.count;
    if (!self->deletes.positions.count && !self->deletes.equalities.count && !self->next_deletes) return TR_OK;
    const bool *is_deleted = find_deleted_rows(self, &self->deletes, &batch, positions);
    const bool *is_selected =
        self->next_deletes ? find_deleted_rows(self, self->next_deletes, &batch, positions) : nullptr;
    tr_selection kept = {TR_RAW_ARRAY(scratch, uint32_t, row_count), 0};
    for (uint32_t row = 0; row < row_count; row++) {
        if (is_deleted[row] || (is_selected && !is_selected[row])) continue;
        positions[kept.count] = positions[row];
        kept.rows[kept.count++] = row;
    }
    if (kept.count < row_count) rows->batch = tr_batch_gather(scratch, &rows->batch, kept);
    return TR_OK;
}
