/* postgres_protocol_fuzz.c: what a client sends to the PostgreSQL port. The first byte selects the parser, and the
 * second is a message's type or selects a parameter's. */
#include "base/cleanup.h"
#include "service/postgres/command.h"
#include "service/postgres/decoder.h"
#include "service/postgres/literal.h"
#include "service/postgres/message.h"
#include "service/postgres/scram.h"
#include "service/postgres/template.h"
#include "service/postgres/tokens.h"

static tr_status lex_text(tr_arena *arena, tr_bytes text, tr_tokens *tokens) {
    const tr_script *script = tr_arena_copy(arena, &(tr_script){"fuzz", text}, sizeof(tr_script));
    return tr_lex_with_double_quotes(arena, (tr_pos){script, 0, (uint32_t)text.length}, tokens, &(tr_error){});
}

static void parse_statement(tr_arena *arena, tr_tokens tokens) {
    tr_error err;
    tr_pg_command command;
    tr_pg_template template;
    if (tr_pg_parse_command(arena, tokens, &command, &err) != TR_OK || command.body.count == 0 ||
        tr_pg_template_parse(arena, command.body, true, tr_zone_get_utc(), &template, &err) != TR_OK)
        return;
    tr_pg_parameters parameters = {};
    while (parameters.count < template.parameter_count)
        TR_PUSH(arena, parameters, (tr_pg_parameter){tr_pg_type_from_oid(TR_PG_TEXT), "1"});
    tr_pg_rendering rendering;
    if (tr_pg_template_render(arena, &template, parameters, tr_zone_get_utc(), &rendering, &err) == TR_OK)
        assert(tr_pg_template_get_source_offset(&template, &rendering, strlen(rendering.sql)) ==
               template.source.length);
}

static void parse_message(tr_arena *arena, char type, tr_bytes body) {
    tr_pg_message message;
    tr_tokens tokens;
    if (tr_pg_parse_message(arena, type, body, &message, &(tr_error){}) != TR_OK) return;
    for (int i = 0; i < message.values.count; i++) assert(message.values.items[i].length < body.length);
    if (message.sql.length == 0 || lex_text(arena, message.sql, &tokens) != TR_OK) return;
    for (tr_tokens statement; (statement = tr_pg_take_statement(&tokens)).count > 0;) parse_statement(arena, statement);
}

/* Whatever the value, its constant has only the port's own words and symbols outside its strings. */
static void check_constant(tr_arena *arena, tr_bytes sql) {
    static const char allowed[] = " ( ) [ ] , - < > ARRAY ARRAY_SLICE AS BIGINT BOOLEAN BYTES CAST DATE DECIMAL DOUBLE "
                                  "FALSE FLOAT INT INTERVAL LOCAL MILLISECOND MONTH NULL SECOND STRING TIME TIMESTAMP "
                                  "TIMESTAMP_LTZ TRUE UUID WITH ZONE ";
    tr_tokens tokens;
    const tr_status status = lex_text(arena, sql, &tokens);
    assert(status == TR_OK);
    for (int i = 0; i < tokens.count; i++) {
        const tr_token *token = &tokens.items[i];
        assert(token->kind != TR_TOKEN_QUOTED);
        assert(!*token->word || strstr(allowed, tr_arena_printf(arena, " %s ", token->word)));
    }
}

static void parse_parameter(tr_arena *arena, uint8_t selector, bool is_binary, tr_bytes value) {
    const tr_pg_type type = {&tr_pg_base_types[selector / 2 % tr_pg_base_type_count], selector % 2, -1};
    tr_error err;
    const char *text;
    TR_SCOPED_BUFFER(sql);
    if (tr_pg_decode_parameter(arena, type, value, is_binary, &text, &err) == TR_OK &&
        tr_pg_write_literal(&sql, type, text, tr_zone_get_utc(), &err) == TR_OK)
        check_constant(arena, tr_buffer_get_bytes(&sql));
}

static void parse_authentication(tr_arena *arena, bool offers_binding, tr_bytes body) {
    tr_error err;
    tr_scram_exchange exchange = {arena, &(tr_scram_secret){}, offers_binding ? TR_BYTES("hash") : (tr_bytes){}};
    const char *mechanism, *reply;
    tr_bytes response;
    if (tr_pg_parse_sasl_initial_response(body, &mechanism, &response, &err) != TR_OK ||
        tr_scram_begin(&exchange, mechanism, response, &reply, &err) != TR_OK)
        return;
    /* The nonce is random, so only the rest of the final message can come from the input. */
    const char *suffix = strrchr(tr_arena_copy_string(arena, response), ',') + 1;
    const char *final_message = tr_arena_printf(arena, "%s%s", exchange.expected_prefix, suffix);
    if (tr_scram_finish(&exchange, tr_bytes_from_string(final_message), &reply, &err) == TR_OK) assert(!reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    TR_SCOPED_ARENA(arena);
    const tr_bytes body = {(const char *)data + 2, size - 2};
    switch (data[0] % 5) {
    case 0: parse_message(arena, (char)data[1], body); break;
    case 1: parse_parameter(arena, data[1], false, body); break;
    case 2: parse_parameter(arena, data[1], true, body); break;
    case 3: parse_authentication(arena, data[1] % 2, body); break;
    default: (void)tr_pg_parse_startup_message(arena, body, &(tr_pg_startup_message){}, &(tr_error){});
    }
    return 0;
}
