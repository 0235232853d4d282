#include "format/avro/codec.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/crc32.h"
#include "base/library.h"
#include "base/memory.h"
#include "format/text_input.h"
#include "libraries.h"

#if TAILRACE_HAS_SNAPPY
#include <snappy-c.h>

#define SNAPPY_CALLS(CALL)                                                                                             \
    CALL(snappy_, compress)                                                                                            \
    CALL(snappy_, uncompress) CALL(snappy_, max_compressed_length) CALL(snappy_, uncompressed_length)
#endif

enum { MAX_BLOCK_BYTES = 4 * TR_MAX_RECORD_BYTES, STEP_BYTES = 64 << 10, CHECKSUM_BYTES = 4, DEFLATE_LEVEL = 6 };

typedef struct {
    const char *name;
    void (*compress)(tr_avro_codec *codec, tr_bytes data);
    const char *(*decompress)(tr_avro_codec *codec, tr_bytes compressed);
} method;

struct tr_avro_codec {
    const method *method;
    tr_buffer result;
    z_stream inflater; /* It has a `state` once it is set up. libdeflate would need the size, which a block lacks. */
    struct libdeflate_compressor *deflater;
    ZSTD_CCtx *zstd_compressor;
    ZSTD_DCtx *zstd_decompressor;
#if TAILRACE_HAS_SNAPPY
    struct {
        SNAPPY_CALLS(TR_LIBRARY_MEMBER)
    } snappy;
#endif
};

static const char too_large_message[] = "it decompresses to more than 256 MiB",
                  truncated_message[] = "its compressed data is truncated";

/* ---- deflate ---- */

static void compress_deflate(tr_avro_codec *codec, tr_bytes data) {
    if (!codec->deflater && !(codec->deflater = libdeflate_alloc_compressor(DEFLATE_LEVEL))) tr_raise_out_of_memory();
    size_t capacity = libdeflate_deflate_compress_bound(codec->deflater, data.length);
    codec->result.length = libdeflate_deflate_compress(codec->deflater, data.data, data.length,
                                                       tr_buffer_reserve(&codec->result, capacity), capacity);
}

static const char *decompress_deflate(tr_avro_codec *codec, tr_bytes compressed) {
    z_stream *stream = &codec->inflater;
    if ((stream->state ? inflateReset(stream) : inflateInit2(stream, -MAX_WBITS)) != Z_OK) tr_raise_out_of_memory();
    stream->next_in = (Bytef *)compressed.data;
    stream->avail_in = (uInt)compressed.length;
    while (codec->result.length <= MAX_BLOCK_BYTES) {
        stream->next_out = (Bytef *)tr_buffer_reserve(&codec->result, STEP_BYTES);
        stream->avail_out = STEP_BYTES;
        int outcome = inflate(stream, Z_NO_FLUSH);
        codec->result.length = stream->total_out;
        if (outcome != Z_OK) return outcome == Z_STREAM_END ? nullptr : stream->msg ? stream->msg : truncated_message;
    }
    return too_large_message;
}

/* ---- zstandard ---- */

static void compress_zstd(tr_avro_codec *codec, tr_bytes data) {
    if (!codec->zstd_compressor && !(codec->zstd_compressor = ZSTD_createCCtx())) tr_raise_out_of_memory();
    ZSTD_CCtx_setParameter(codec->zstd_compressor, ZSTD_c_checksumFlag, 1);
    size_t capacity = ZSTD_compressBound(data.length);
    size_t length = ZSTD_compress2(codec->zstd_compressor, tr_buffer_reserve(&codec->result, capacity), capacity,
                                   data.data, data.length);
    if (ZSTD_isError(length)) tr_raise_out_of_memory();
    codec->result.length = length;
}

static const char *decompress_zstd(tr_avro_codec *codec, tr_bytes compressed) {
    if (!codec->zstd_decompressor && !(codec->zstd_decompressor = ZSTD_createDCtx())) tr_raise_out_of_memory();
    ZSTD_DCtx_reset(codec->zstd_decompressor, ZSTD_reset_session_only);
    ZSTD_inBuffer from = {compressed.data, compressed.length};
    while (codec->result.length <= MAX_BLOCK_BYTES) {
        ZSTD_outBuffer to = {tr_buffer_reserve(&codec->result, 2 * STEP_BYTES), 2 * STEP_BYTES};
        size_t remaining = ZSTD_decompressStream(codec->zstd_decompressor, &to, &from);
        if (ZSTD_isError(remaining)) return ZSTD_getErrorName(remaining);
        codec->result.length += to.pos;
        if (from.pos == from.size && (!remaining || to.pos < to.size)) return remaining ? truncated_message : nullptr;
    }
    return too_large_message;
}

/* ---- snappy, which is followed by a CRC-32 of the data, the highest byte first ---- */

#if TAILRACE_HAS_SNAPPY
static uint32_t compute_checksum(tr_bytes data) { return __builtin_bswap32(tr_compute_crc32(data)); }

static void compress_snappy(tr_avro_codec *codec, tr_bytes data) {
    size_t length = codec->snappy.max_compressed_length(data.length);
    codec->snappy.compress(data.data, data.length, tr_buffer_reserve(&codec->result, length), &length);
    codec->result.length = length;
    tr_buffer_add(&codec->result, (tr_bytes){(char *)&(uint32_t){compute_checksum(data)}, CHECKSUM_BYTES});
}

static const char *decompress_snappy(tr_avro_codec *codec, tr_bytes compressed) {
    static const char corrupt_message[] = "its snappy data is malformed";
    enum { MAX_COMPRESSION_RATIO = 64 }; /* No element of the format stands for more bytes than this. */
    if (compressed.length < CHECKSUM_BYTES) return truncated_message;
    compressed.length -= CHECKSUM_BYTES;
    size_t length;
    if (codec->snappy.uncompressed_length(compressed.data, compressed.length, &length) != SNAPPY_OK ||
        length > MAX_COMPRESSION_RATIO * compressed.length)
        return corrupt_message;
    if (length > MAX_BLOCK_BYTES) return too_large_message;
    if (codec->snappy.uncompress(compressed.data, compressed.length, tr_buffer_reserve(&codec->result, length),
                                 &length) != SNAPPY_OK)
        return corrupt_message;
    codec->result.length = length;
    uint32_t expected = compute_checksum(tr_buffer_get_bytes(&codec->result));
    return memcmp(&expected, compressed.data + compressed.length, CHECKSUM_BYTES) == 0 ? nullptr
                                                                                       : "its checksum does not match";
}

static const method snappy_method = {"snappy", compress_snappy, decompress_snappy};

static tr_status load_snappy(tr_avro_codec *codec, tr_error *err) {
    static const tr_library library = {"libsnappy.so.1", "libsnappy1v5", "Avro's snappy codec",
                                       SNAPPY_CALLS(TR_LIBRARY_NAME)};
    codec->method = &snappy_method;
    return tr_library_load(&library, &codec->snappy, err);
}
#else
static tr_status load_snappy(tr_avro_codec *codec, tr_error *err) {
    return tr_library_report_unavailable("Avro's snappy codec", "libsnappy-dev", err);
}
#endif

/* ---- All of them ---- */

static tr_status select_method(tr_avro_codec *codec, tr_bytes name, tr_error *err) {
    static const method methods[] = {
        {"null"}, {"deflate", compress_deflate, decompress_deflate}, {"zstandard", compress_zstd, decompress_zstd}};
    if (tr_bytes_equal(name, TR_BYTES("snappy"))) return load_snappy(codec, err);
    for (codec->method = methods; codec->method < methods + TR_COUNT(methods); codec->method++)
        if (tr_bytes_equal(name, tr_bytes_from_string(codec->method->name))) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_error_set(err, TR_UNSUPPORTED, (tr_pos){0}, "the Avro codec '%s' is not supported",
                 tr_make_excerpt(arena, name));
    tr_error_set_hint(err, "the supported codecs are null, deflate, snappy and zstandard");
    return TR_UNSUPPORTED;
}

tr_status tr_avro_codec_open(tr_bytes name, tr_avro_codec **codec, tr_error *err) {
    *codec = tr_alloc(sizeof **codec);
    tr_status status = select_method(*codec, name, err);
    if (status == TR_OK) return TR_OK;
    free(*codec);
    *codec = nullptr;
    return status;
}

void tr_avro_codec_close(tr_avro_codec *codec) {
    if (!codec) return;
    if (codec->inflater.state) inflateEnd(&codec->inflater);
    libdeflate_free_compressor(codec->deflater);
    ZSTD_freeCCtx(codec->zstd_compressor);
    ZSTD_freeDCtx(codec->zstd_decompressor);
    tr_buffer_free(&codec->result);
    free(codec);
}

const char *tr_avro_codec_get_name(const tr_avro_codec *codec) { return codec->method->name; }
bool tr_avro_codec_is_compressing(const tr_avro_codec *codec) { return codec->method->compress != nullptr; }

tr_bytes tr_avro_compress(tr_avro_codec *codec, tr_bytes data) {
    if (!codec->method->compress) return data;
    codec->result.length = 0;
    codec->method->compress(codec, data);
    return tr_buffer_get_bytes(&codec->result);
}

const char *tr_avro_decompress(tr_avro_codec *codec, tr_bytes compressed, tr_bytes *data) {
    *data = compressed;
    if (!codec->method->decompress) return nullptr;
    codec->result.length = 0;
    const char *error = codec->method->decompress(codec, compressed);
    *data = tr_buffer_get_bytes(&codec->result);
    return error;
}
