"""Protobuf over Kafka, checked against protoc, Google's Python runtime and Confluent's serializer."""

import base64
import importlib.resources
import random

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc
from kafka_tables import BOUNDED, define_kafka_table
from servers.schema_registry import SchemaRegistry

# For each integer type: its SQL type, minimum and maximum.
INTEGERS = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], ("INT", -(2**31), 2**31 - 1)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], ("BIGINT", -(2**63), 2**63 - 1)),
    **dict.fromkeys(["uint32", "fixed32"], ("BIGINT", 0, 2**32 - 1)),
    **dict.fromkeys(["uint64", "fixed64"], ("DECIMAL(20, 0)", 0, 2**64 - 1)),
}
COMMON = """syntax = "proto3"; package shop.common;
message Address { string city = 1; repeated string lines = 2; }"""
HEADERS = {
    "proto2": 'syntax = "proto2";',
    "proto3": 'syntax = "proto3";',
    "editions": 'edition = "2023"; option features.message_encoding = DELIMITED;',
}
COLUMNS = (
    "".join(f"one_{name} {sql}, many_{name} ARRAY<{sql}>, " for name, (sql, *_) in INTEGERS.items())
    + "note STRING, content BYTES, flag BOOLEAN, ratio FLOAT, prices ARRAY<DOUBLE>, status STRING, history ARRAY<INT>,"
    " home ROW<city STRING, lines ARRAY<STRING>>, stops MAP<INT, ROW<city STRING, lines ARRAY<STRING>>>,"
    " created TIMESTAMP_LTZ(9), discount BIGINT, card STRING, points INT"
)


def compile_proto(directory, name):
    """Write the descriptor set NAME.desc, and return the message classes by their full names."""
    well_known = importlib.resources.files("grpc_tools") / "_proto"
    output_path = directory / f"{name}.desc"
    arguments = [f"-I{directory}", f"-I{well_known}", "--include_imports", f"-o{output_path}", f"{name}.proto"]
    assert protoc.main(["protoc", *arguments]) == 0
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(output_path.read_bytes()).file)


def make_order_class(directory, syntax):
    label = "optional " if syntax == "proto2" else ""
    integer_fields = "".join(
        f"{label}{name} one_{name} = {index + 1}; repeated {name} many_{name} = {index + 121};\n"
        for index, name in enumerate(INTEGERS)
    )
    (directory / "shop").mkdir(exist_ok=True)
    (directory / "shop/common.proto").write_text(COMMON)
    (directory / f"{syntax}_events.proto").write_text(f"""{HEADERS[syntax]}
        package shop; option java_package = "com.example";
        import "shop/common.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        message Ping {{}}
        message Events {{
          message Other {{}}
          message Order {{
            enum Status {{ NEW = 0; PAID = 0x10; LOST = -1; }}
            {integer_fields}
            {label}string note = 20; {label}bytes content = 21; {label}bool flag = 22; {label}float ratio = 23;
            repeated double prices = 24; {label}Status status = 25; repeated Status history = 26;
            {label}common.Address home = 27; map<sint32, .shop.common.Address> stops = 28;
            {label}google.protobuf.Timestamp created = 29; {label}google.protobuf.Int64Value discount = 30;
            oneof payment {{ string card = 31; int32 points = 536870911; }}
          }}
        }}""")
    return compile_proto(directory, f"{syntax}_events")["shop.Events"].Order


def make_orders(order_class, count=40):
    generator = random.Random(1)
    orders = [order_class()]
    for index in range(1, count):
        address = {"city": "Tromsø" * index, "lines": ["", "a"][: index % 3]}
        fields = {
            "note": "é" * index * 200,
            "content": base64.b64encode(generator.randbytes(index)).decode(),
            "flag": True,
            "ratio": index / 4,
            "prices": [-0.0, 1e300, index / 7],
            "status": generator.choice(["PAID", "LOST"]),
            "history": ["LOST", "NEW", "PAID"],
            "home": address,
            "stops": {"-1": address, "0": {}, str(index): {"city": "Oslo"}},
            "created": generator.choice(["1969-12-31T23:59:58.000000001Z", "9999-12-31T23:59:59.5Z"]),
            "discount": index % 2,
            **generator.choice([{"card": "visa"}, {"points": index}]),
        }
        for name, (_, minimum, maximum) in INTEGERS.items():
            fields[f"one_{name}"] = generator.choice([minimum or 1, maximum, generator.randint(minimum, maximum)])
            fields[f"many_{name}"] = [minimum, 0, maximum] * index
        present = {
            name: value for name, value in fields.items() if name in ("card", "points") or generator.random() < 0.8
        }
        orders.append(json_format.ParseDict(present, order_class()))
    orders[0].points = 0  # Like Flink, the protobuf format cannot tell an unset oneof of proto3 from a zero.
    return orders


def define_table(kafka, name, columns, topic, format_name, options):
    prefixed = {f"{format_name}.{key}": value for key, value in options.items()}
    return define_kafka_table(kafka, name, columns, topic, BOUNDED, {"format": format_name}, prefixed)


@pytest.mark.parametrize("syntax", HEADERS)
def test_messages_match_the_python_runtime(tailrace, tmp_path, kafka, syntax):
    order_class = make_order_class(tmp_path, syntax)
    orders, source_topic, script = make_orders(order_class), kafka.create_topic(), ""
    kafka.write(source_topic, [*(order.SerializeToString() for order in orders), None])
    output_topics = {extension: kafka.create_topic() for extension in ("proto", "desc")}
    for extension, topic in output_topics.items():
        class_name = f"com.example.{syntax.title()}Events$Events$Order"
        options = {"schema-file": f"{syntax}_events.{extension}", "message-class-name": class_name}
        script += define_table(kafka, f"from_{extension}", COLUMNS, source_topic, "protobuf", options)
        script += define_table(kafka, f"to_{extension}", COLUMNS, topic, "protobuf", options)
    script += "EXECUTE STATEMENT SET BEGIN INSERT INTO to_proto SELECT * FROM from_desc;"
    script += "INSERT INTO to_desc SELECT * FROM from_proto; END;"
    numbers = [f"one_{name}" for name in INTEGERS]
    script += f"SELECT {', '.join(numbers)}, status, t.home.city FROM from_proto t"
    actual_rows = tailrace.query_rows(script, threads=1)

    def get_cell(order, name, text):
        return text if syntax == "proto3" or order.HasField(name) else None

    assert actual_rows == [
        [
            *(get_cell(order, name, str(getattr(order, name))) for name in numbers),
            get_cell(order, "status", order_class.Status.Name(order.status)),
            order.home.city if order.HasField("home") else None,
        ]
        for order in orders
    ]
    for topic in output_topics.values():
        actual_values = [message.value() for message in kafka.read(topic)]
        assert [order_class.FromString(value) for value in actual_values] == orders
        assert list(map(len, actual_values)) == [order.ByteSize() for order in orders]  # Checks packing.


def test_imports_are_found_from_the_root_of_the_package(tailrace, tmp_path, kafka):
    directory = tmp_path / "protos/shop/common"
    directory.mkdir(parents=True)
    (directory / "address.proto").write_text(COMMON)
    text = 'package shop.common; import "shop/common/address.proto"; message Shop { optional Address home = 1; }'
    (directory / "shop.proto").write_text(text)
    topic = kafka.create_topic()
    kafka.write(topic, [b"\n\6\n\4Oslo"])
    options = {"schema-file": "protos/shop/common/shop.proto", "message-class-name": "shop.common.Shop"}
    script = define_table(kafka, "t", "home ROW<city STRING>", topic, "protobuf", options) + "SELECT t.home.city FROM t"
    assert tailrace.query_rows(script) == [["Oslo"]]
    (directory / "shop.proto").write_text(text, encoding="utf-16")
    assert "save it as UTF-8" in tailrace.query_error(script)


def test_registry_messages_match_confluents_serializer(tailrace, tmp_path, kafka, request):
    registry = SchemaRegistry()
    request.addfinalizer(registry.stop)
    client = SchemaRegistryClient({"url": registry.url})
    order_class = make_order_class(tmp_path, "proto3")
    orders = [*make_orders(order_class, 5), order_class()]
    source_topic, text_topic, binary_topic, derived_topic = (kafka.create_topic() for _ in range(4))
    settings = {"subject.name.strategy.type": "TOPIC"}
    serialize = ProtobufSerializer(order_class, client, settings)
    messages = [serialize(order, SerializationContext(source_topic, "value")) for order in orders[:-1]]
    serialize = ProtobufSerializer(
        order_class, client, settings | {"schema.id.serializer": header_schema_id_serializer}
    )
    context = SerializationContext(source_topic, "value", [])
    messages.append({"value": serialize(orders[-1], context), "headers": context.headers})
    kafka.write(source_topic, [b"\x08\x01", messages[0][:5] + b"\x02\x7e", *messages])

    def define(name, columns, topic, options):
        return define_table(kafka, name, columns, topic, "protobuf-confluent", {"url": registry.url} | options)

    script = define("source", COLUMNS + ", added INT", source_topic, {"ignore-parse-errors": "true"})
    names = ", ".join(field.name for field in order_class.DESCRIPTOR.fields)
    for extension, topic in {"proto": text_topic, "desc": binary_topic}.items():
        options = {"schema-file": f"proto3_events.{extension}", "message-class-name": "shop.Events.Order"}
        script += define(f"to_{extension}", COLUMNS, topic, options)
    derived_columns = (
        "points INT, added INT, created TIMESTAMP_LTZ(9), stops MAP<INT, ROW<city STRING, lines ARRAY<STRING>>>"
    )
    script += define("derived", derived_columns, derived_topic, {})
    script += f"""EXECUTE STATEMENT SET BEGIN
        INSERT INTO to_proto SELECT {names} FROM source; INSERT INTO to_desc SELECT {names} FROM source;
        INSERT INTO derived SELECT points, added, created, stops FROM source; END;"""
    script += "".join(
        f"SELECT points, created, stops FROM {name};" for name in ("source", "to_proto", "to_desc", "derived")
    )
    actual_rows = tailrace.query_rows(script, threads=1)
    assert actual_rows == actual_rows[: len(orders)] * 4
    expected_points = [order.points if order.HasField("points") else None for order in orders]
    assert [row[0] and int(row[0]) for row in actual_rows[: len(orders)]] == expected_points

    for topic in (text_topic, binary_topic):
        values = [message.value() for message in kafka.read(topic)]
        assert {value[5:8] for value in values} == {messages[0][5:8]} == {b"\x04\x02\x02"}
        assert [order_class.FromString(value[8:]) for value in values] == orders
        [reference] = registry.schemas[int.from_bytes(values[0][:5]) - 300]["references"]
        assert reference["name"] == reference["subject"] == "shop/common.proto"

    (tmp_path / "derived.proto").write_text(registry.subjects[f"{derived_topic}-value"][0]["schema"])
    record_class = compile_proto(tmp_path, "derived")["Record"]
    records = [record_class.FromString(message.value()[6:]) for message in kafka.read(derived_topic)]
    assert [record.points if record.HasField("points") else None for record in records] == expected_points
    assert [record.created.nanos for record in records] == [order.created.nanos for order in orders]

    script = define("t", "unrelated INT", text_topic, {"ignore-parse-errors": "true"}) + "SELECT * FROM t"
    assert "no column is a field of the Protobuf message shop.Events.Order" in tailrace.query_error(script)
