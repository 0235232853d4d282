"""The Table API for variants, bitmaps, structured types, changelog functions, models and modules."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
import tailrace.dataframe as pf
from tailrace.table import DataTypes, ModelDescriptor, Module, ModuleEntry, Schema
from tailrace.table.catalog import CatalogModel, ObjectPath
from tailrace.table.expressions import array, call, col, descriptor, lit, map_, object_of, row, uuid_v4, uuid_v7
from tailrace.util.exceptions import ModelAlreadyExistException, ModelNotExistException, ValidationException

BITMAP = array(1, 5).bitmap_build()


@pytest.fixture
def words(t_env):
    t_env.get_config().set("parallelism.default", "1")
    return t_env.from_elements([(1, "ebb"), (2, "flow")], "ROW<id INT, word STRING>")


def test_scalar_functions(words, collect_rows):
    other = array(5, 9).bitmap_build()
    expected_values = [
        (BITMAP.bitmap_and(other).bitmap_to_array(), [5]),
        (BITMAP.bitmap_andnot(other).bitmap_or(other).bitmap_xor(BITMAP).bitmap_to_string(), "{9}"),
        (BITMAP.bitmap_to_bytes().bitmap_from_bytes().bitmap_cardinality(), 2),
        (lit('{"a": [1, 2]}').json_length("$.a"), 2),
        (lit("[1]").json_type(), "array"),
        (lit("{").try_parse_json().is_null, True),
        (lit("7").parse_json().cast("INT"), 7),
        (lit("<a>1</a>").parse_xml().is_null, False),
        (lit(b"\xff").is_valid_utf8, False),
        (lit(b"a\xff").make_valid_utf8, "a\ufffd"),
        (array(row("k", 1)).map_from_entries.map_contains_key("k"), True),
        (object_of("Tide", "level", 1).object_update("level", 4).get("level"), 4),
        (uuid_v4().cast("STRING").substring(15, 1) + uuid_v7().cast("STRING").substring(15, 1), "47"),
    ]
    actual_row = collect_rows(words.select(*(expression for expression, _ in expected_values)))[0]
    assert list(actual_row) == [value for _, value in expected_values]


def test_new_types_have_schemas(words, collect_rows):
    table = words.select(BITMAP, uuid_v4(), col("word").try_parse_json(), object_of("Tide", "level", col("id")))
    names = [type(data_type).__name__ for data_type in table.get_resolved_schema().get_column_data_types()]
    assert names == ["BitmapType", "UuidType", "VariantType", "StructuredType"]
    assert collect_rows(words.select(col("id").bitmap_build_cardinality_agg()))[-1] == (2,)


def test_changelog_functions_are_inverse(words, collect_rows):
    counts = words.select(col("id").count.alias("n"))
    mapping = map_("INSERT, UPDATE_AFTER", "put", "UPDATE_BEFORE", "remove").as_argument("op_mapping")
    assert collect_rows(counts.to_changelog(descriptor("action").as_argument("op"), mapping)) == [
        ("put", 1),
        ("remove", 1),
        ("put", 2),
    ]
    restored = counts.to_changelog().from_changelog().execute().collect()
    assert [(str(row.get_row_kind()), row[0]) for row in restored] == [("+I", 1), ("-U", 1), ("+U", 2)]
    assert collect_rows(words.partition_by(col("id")).to_changelog()) == [(1, "INSERT", "ebb"), (2, "INSERT", "flow")]


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        content = f"{request['model']} {request['messages'][-1]['content']}"
        body = json.dumps({"choices": [{"message": {"content": content}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        server.shutdown()


def create_schema(name):
    return Schema.new_builder().column(name, DataTypes.STRING()).build()


def test_model_predicts_through_both_apis(t_env, words, collect_rows, endpoint):
    builder = (
        ModelDescriptor.for_provider("openai").input_schema(create_schema("text")).output_schema(create_schema("reply"))
    )
    t_env.create_temporary_model(
        "echo", builder.option("endpoint", endpoint).option("api-key", "k").option("model", "m1").build()
    )
    model = t_env.from_model("echo")
    assert model.get_resolved_output_schema().get_column_names() == ["reply"]
    assert sorted(collect_rows(model.predict(words, ["word"]))) == [(1, "ebb", "m1 ebb"), (2, "flow", "m1 flow")]
    pf.set_model_provider("local", pf.OpenAIProvider(endpoint, "k", model="m1", temperature=0))
    predictions = pf.from_table(words).filter(id=1).llm.predict("word", provider="local", model="m2")
    assert predictions.take(2) == [{"id": 1, "word": "ebb", "output": "m2 ebb"}]
    assert t_env.list_models() == t_env.list_temporary_models() == ["echo"]
    assert [t_env.drop_temporary_model("echo") for _ in range(2)] == [True, False]


def test_catalog_manages_models(t_env):
    catalog = t_env.get_catalog("default_catalog")
    path, new_path = ObjectPath("default_database", "a"), ObjectPath("default_database", "b")
    options = {"provider": "openai", "endpoint": "http://127.0.0.1:9/v1/chat/completions", "api-key": "k", "model": "m"}
    model = CatalogModel.create_model(create_schema("text"), create_schema("reply"), options, "first")
    catalog.create_model(path, model, False)
    with pytest.raises(ModelAlreadyExistException):
        catalog.create_model(path, model, False)
    catalog.rename_model(path, "b", False)
    catalog.alter_model(new_path, model._copy_with(_comment="second"), False)
    assert (catalog.get_model(new_path).get_comment(), catalog.list_models("default_database")) == ("second", ["b"])
    assert t_env.drop_model("b")
    with pytest.raises(ModelNotExistException):
        catalog.get_model(new_path)


def test_modules_and_java_functions_reach_the_engine(t_env):
    t_env.unload_module("core")
    assert t_env.list_modules() == []
    t_env.load_module("core", Module())
    assert t_env.list_full_modules() == [ModuleEntry("core", True)]
    t_env.create_java_function("shout", "com.example.Shout")
    assert t_env.list_user_defined_functions() == ["shout"]
    with pytest.raises(ValidationException, match="shout"):
        t_env.create_java_function("shout", "com.example.Shout")
    assert [t_env.drop_function("shout") for _ in range(2)] == [True, False]


def test_types_convert_to_and_from_arrow():
    from pyflink.table.types import from_arrow_type, to_arrow_type

    data_type = DataTypes.ARRAY(DataTypes.DECIMAL(9, 2))
    assert to_arrow_type(data_type).value_type == pa.decimal128(9, 2)
    assert from_arrow_type(to_arrow_type(data_type)) == data_type


def test_function_of_the_engine_is_called_by_its_own_name(t_env, words, collect_rows):
    t_env.execute_sql("CREATE FUNCTION addLength(n INT, s STRING) RETURNS INT RETURN n + CHAR_LENGTH(s)")
    assert collect_rows(words.select(call("addLength", col("id"), col("word")), "id.addLength('x')")) == [
        (4, 2),
        (6, 3),
    ]
    assert collect_rows(words.map("addLength(id, word)").select("f0")) == [(4,), (6,)]
