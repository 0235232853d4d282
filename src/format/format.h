/* format.h: the decoder and encoder interfaces. A format is independent of the source of its bytes: it receives a range
 * of a file or a pipe, or a message. Adding one takes a tr_format and a row in format.c. */
#pragma once

#include "base/error.h"
#include "column/batch.h"
#include "column/builder.h"
#include "config/option_table.h"
#include "expr/context.h"

enum {
    TR_MAX_RECORD_BYTES = 64 << 20,
    TR_INPUT_PADDING = 64, /* Zero bytes after every input, so that scanners need no bounds checks. */
};

typedef struct tr_format tr_format;

/* One use of a format. Everything it points to outlives the decoders and encoders made from it. */
typedef struct {
    const tr_format *format;
    const tr_options *options; /* The table's options. The format's keys start with its name, as in csv.null-literal. */
    const char *key_prefix;    /* Precedes that name, as "value." does. May be nullptr. */
    const tr_type *row;        /* The columns that the format holds. */
    /* For decoding: nullptr, or for each column of `row` its metadata key, which is nullptr for a physical one. */
    const char **metadata_keys;
    tr_ints projection;        /* For decoding: the indexes of the columns to read, in ascending order. */
    const tr_context *context; /* May be nullptr for a format of text. */
    /* The input is whole messages, for tr_decode_message and tr_encode_message, rather than a stream of records. */
    bool is_message_mode;
    const char *default_subject; /* For a schema registry, where the options name none. May be nullptr. */
    /* For decoding: the scan's `merge_key`. Unless it is empty, a change-data format may emit partial changes: a
     * retraction that has only these columns, a +U without its -U, a placeholder (plan/placeholder.h), and, if
     * `is_message_mode` is false, a -D with a NULL key for a truncation. */
    tr_names merge_key;
    struct tr_first_header
        *first_header; /* format/csv/first_header.h; shared by the files of a source. May be nullptr. */
} tr_format_spec;

typedef struct {
    const char *key;
    tr_type_kind kind;
    tr_type_kind element; /* Of an ARRAY, or of the values of a MAP from strings. */
    /* For a format whose records hold it: the field, the key within that field, and the unit of a timestamp,
     * which is 0 for one in text. */
    const char *field, *entry;
    int ms_per_unit;
} tr_metadata;

const tr_type *tr_metadata_get_type(const tr_metadata *metadata, tr_arena *arena);

/* ---- Decoding ---- */

/* An input buffer, and a position in it at a record boundary. */
typedef struct {
    const char *at, *end; /* TR_INPUT_PADDING zero bytes follow `end`. */
    bool is_end_of_input; /* No more input follows, so a record that is truncated at `end` is malformed. */
    uint8_t state;        /* The decoder's whole state between records; initially 0. Stored in checkpoints. */
    int64_t line;
} tr_text_cursor;

typedef enum {
    TR_DECODE_FATAL,   /* The cursor stays before the record. Always the last error. */
    TR_DECODE_SKIPPED, /* ignore-parse-errors dropped the record. */
    TR_DECODE_NULLED,  /* ignore-parse-errors made its bad fields NULL. */
    TR_DECODE_NOTICE,  /* A notice about the input as a whole, to report once. */
} tr_decode_error_kind;

typedef struct {
    tr_decode_error_kind kind;
    int64_t line;
    const char *reason, *hint; /* `hint` may be nullptr. */
    tr_bytes record;
} tr_decode_error;

/* Rows being decoded, from one input or several. Text in them points into the input or `arena`. */
typedef struct {
    tr_arena *arena;
    size_t row_count, requested_rows; /* A record with several rows may make `row_count` exceed `requested_rows`. */
    int column_count;
    tr_builder *columns;
    tr_builder changes; /* Left empty by a format that only inserts. */
    TR_LIST(tr_decode_error) errors;
} tr_decoder_output;

/* One thread at a time. */
typedef struct tr_decoder {
    /* Optional. Inspects the start of a file, and skips a header. Returns false if it needs more input. A decoder for a
     * later range of the same file receives the same bytes. */
    bool (*begin)(struct tr_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out);
    /* Decodes complete records until `out` is full, an error is fatal or the input is exhausted. */
    void (*decode)(struct tr_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out);
    void (*destroy)(struct tr_decoder *decoder);
    const char *charset; /* The encoding of the input; nullptr for binary data. */
    bool skips_errors;
    /* For a format whose messages are not lines. As tr_decode_message, but `message` is padded and stays valid. */
    tr_status (*decode_message)(struct tr_decoder *decoder, tr_bytes message, tr_decoder_output *out, tr_error *err);
    /* Optional. Returns a likely record start in a range from the middle of a file, or nullptr. The default is the
     * start of a line. */
    const char *(*find_record_start)(struct tr_decoder *decoder, const char *at, const char *end);
    /* Optional. A faster tr_decode_message for the leading messages that are each one row without an error. Returns
     * their number, which may be 0 at any time. */
    size_t (*decode_simple_messages)(struct tr_decoder *decoder, const tr_bytes *messages, size_t count,
                                     tr_decoder_output *out);
    bool converts_messages;
    void *message_converter; /* An iconv_t from `charset`, made for the first message that needs one. */
    /* If the format sets the flag, the connector sets the bytes before each message: the value of its last
     * `__key_schema_id` or `__value_schema_id` header, with `data` nullptr if it has none. */
    bool reads_schema_id_header;
    tr_bytes schema_id_header;
    tr_format_spec spec;
    tr_arena *arena; /* Holds the decoder. */
} tr_decoder;

tr_status tr_decoder_create(const tr_format_spec *spec, tr_decoder **decoder, tr_error *err);
void tr_decoder_destroy(tr_decoder *decoder);

tr_decoder_output tr_decoder_output_make(const tr_decoder *decoder, tr_arena *arena, size_t requested_rows);
tr_batch tr_decoder_output_get_batch(const tr_decoder_output *decoded);
const tr_decode_error *
tr_decoder_output_get_fatal_error(const tr_decoder_output *decoded); /* nullptr if there is none. */

/* Appends the rows of one message, regardless of `requested_rows`. Copies the message. A nullptr `data` is an absent
 * key or a tombstone. A fatal decode error is returned in `err`, and the message then adds no row. */
tr_status tr_decode_message(tr_decoder *decoder, tr_bytes message, tr_decoder_output *out, tr_error *err);

/* ---- Encoding ---- */

/* Encodes one file of a format that has structure beyond its records. It only appends to `out`. */
typedef struct tr_file_encoder {
    tr_status (*add)(struct tr_file_encoder *file, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                     tr_error *err);
    tr_status (*flush)(struct tr_file_encoder *file, tr_buffer *out, tr_error *err);  /* Writes the buffered rows. */
    tr_status (*finish)(struct tr_file_encoder *file, tr_buffer *out, tr_error *err); /* Also writes the footer. */
    void (*destroy)(struct tr_file_encoder *file);                                    /* Before its encoder. */
    size_t buffered_bytes; /* The approximate size of the buffered rows. */
} tr_file_encoder;

/* One thread at a time. */
typedef struct tr_encoder {
    /* Appends `count` rows from `first` on, each with its line end unless the spec is for messages. `row_count` has the
     * columns of the spec's row. */
    tr_status (*encode)(struct tr_encoder *encoder, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                        tr_error *err);
    void (*destroy)(struct tr_encoder *encoder);
    tr_bytes header; /* Written at the start of each file. */
    tr_arena *arena; /* Holds the encoder. */
    /* Where this is set, a file is written through it, in place of `header` and `encode`. */
    tr_status (*start_file)(struct tr_encoder *encoder, tr_file_encoder **file, tr_error *err);
    bool writes_null_messages; /* Its only column is the message, so NULL encodes as a null message. */
} tr_encoder;

tr_status tr_encoder_create(const tr_format_spec *spec, tr_encoder **encoder, tr_error *err);
void tr_encoder_destroy(tr_encoder *encoder);

/* Appends one row as one message, or sets `*is_null` if the row encodes as a null message. */
tr_status tr_encode_message(tr_encoder *encoder, const tr_batch *rows, size_t row, tr_buffer *out, bool *is_null,
                            tr_error *err);

/* ---- Formats ---- */

struct tr_format {
    const char *name;
    const tr_option_spec *options; /* Its keys omit the format's name. */
    const tr_metadata *metadata;   /* Ends with a nullptr key. May be nullptr. */
    unsigned changes;              /* The set of tr_change that it reads and writes. */
    /* Each allocates its result in `arena`, and holds no other resource after a failure. */
    tr_status (*create_decoder)(const tr_format_spec *spec, tr_arena *arena, tr_decoder **decoder, tr_error *err);
    tr_status (*create_encoder)(const tr_format_spec *spec, tr_arena *arena, tr_encoder **encoder, tr_error *err);
    enum { TR_FILES_AND_MESSAGES, TR_FILES_ONLY, TR_MESSAGES_ONLY } transport;
};

extern const tr_format tr_csv_format, tr_json_format, tr_raw_format;
extern const tr_format tr_debezium_format, tr_canal_format, tr_maxwell_format, tr_ogg_format;
extern const tr_format tr_avro_format, tr_avro_confluent_format, tr_debezium_avro_format;
extern const tr_format tr_parquet_format, tr_orc_format;

tr_status tr_format_find(const tr_option *name, const tr_format **format, tr_error *err);
/* The full key of one of the format's options. */
const char *tr_format_get_key(const tr_format_spec *spec, tr_arena *arena, const char *option);
/* As tr_option_table_parse, for keys that follow the format's name. */
tr_status tr_format_parse_options(const tr_format_spec *spec, const tr_option_spec *table, tr_arena *arena,
                                  void *config, tr_error *err);
