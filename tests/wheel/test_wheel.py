import http.server
import ssl
import threading

import pytest
from servers.databases import OracleMySql, Postgres
from servers.kafka import PASSWORD, USER

FEDORA_CA_FILE = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
PRELUDE = """
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf
t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
t_env.create_temporary_function("shout", udf(str.upper, result_type="STRING"))
"""


def define_table(name, options):
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE TABLE {name} (word STRING) WITH ({pairs})"


def define_topic(name, topic, servers, **properties):
    options = {"connector": "kafka", "topic": topic, "format": "raw", "properties.bootstrap.servers": servers}
    options |= {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
    return define_table(
        name, options | {f"properties.{key.replace('_', '.')}": text for key, text in properties.items()}
    )


def run_sql(installation, *statements, **variables):
    return installation.get_output("tailrace", "run", "--output", "json", "-e", ";".join(statements), **variables)


@pytest.fixture
def trust_certificate(minimal_root):
    """Installs a CA bundle where Fedora has it, so that neither Debian's path nor the build's would find it."""
    path = minimal_root.write_file(FEDORA_CA_FILE, "")
    path.unlink()
    yield lambda certificate_file: path.write_text(certificate_file.read_text())
    path.unlink(missing_ok=True)


def test_minimal_root_lacks_the_libraries(minimal_root):
    names = {path.name.partition(".")[0] for path in (minimal_root.root / "usr/lib").rglob("lib*.so*")}
    assert "libc" in names
    assert not names & {
        "librdkafka",
        "libcurl",
        "libsnappy",
        "libjansson",
        "libutf8proc",
        "libisal",
        "libedit",
        "libpq",
    }


def test_program_copies_a_topic(installation, kafka):
    source, sink = kafka.create_topic(), kafka.create_topic()
    kafka.write(source, [b"one", b"two"])
    statements = [define_topic("source", source, kafka.servers), define_topic("sink", sink, kafka.servers)]
    statements.append("INSERT INTO sink SELECT shout(word) FROM source")
    installation.write_file("job.py", PRELUDE + "".join(f"t_env.execute_sql({sql!r}).wait()\n" for sql in statements))
    installation.get_output("tailrace", "run", "job.py")
    assert [message.value() for message in kafka.read(sink)] == [b"ONE", b"TWO"]


@pytest.mark.parametrize("codec", ["SNAPPY", "ZSTD", "GZIP", "LZ4_RAW", "BROTLI"])
def test_script_writes_and_reads_parquet(installation, codec):
    table = define_table(
        "t", {"connector": "filesystem", "path": codec, "format": "parquet", "parquet.compression": codec}
    )
    assert run_sql(installation, table, "INSERT INTO t VALUES ('one')", "SELECT * FROM t") == '{"word":"one"}\n'


def test_kafka_trusts_the_distributions_certificates(minimal_root, kafka, trust_certificate):
    kafka.write(topic := kafka.create_topic(), [b"one"])
    security = {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "PLAIN",
        "sasl_username": USER,
        "sasl_password": PASSWORD,
    }
    trust_certificate(kafka.certificate_file)
    table = define_topic("t", topic, kafka.sasl_servers, **security)
    assert run_sql(minimal_root, table, "SELECT * FROM t") == '{"word":"one"}\n'


def test_kafka_finds_the_kerberos_plugin(minimal_root):
    program = """
import ctypes, pathlib, tailrace
sasl = ctypes.CDLL(pathlib.Path(tailrace.__file__).parent / "_adapters/adapter-librdkafka.so.1")
sasl.sasl_client_init(None)
sasl.sasl_global_listmech.restype = ctypes.POINTER(ctypes.c_char_p)
print(*(name.decode() for name in iter(iter(sasl.sasl_global_listmech()).__next__, None)))
"""
    assert "GSSAPI" in minimal_root.get_output("python", "-c", program).split()


def test_https_trusts_only_the_distributions_certificates(minimal_root, kafka, trust_certificate):
    requested_paths = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(403)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(kafka.key_file)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = f"'type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = 'https://127.0.0.1:{server.server_port}'"
        command = ["tailrace", "run", "-e", f"CREATE CATALOG c WITH ({options}); SELECT * FROM c.d.t"]
        try:
            assert minimal_root.run(*command).returncode == 1 and not requested_paths
            trust_certificate(kafka.certificate_file)
            assert "403" in minimal_root.run(*command).stderr
        finally:
            server.shutdown()


@pytest.mark.parametrize("server_class", [Postgres, OracleMySql])
def test_database_client_connects(minimal_root, server_class):
    """MySQL's default authentication is a plugin of libmariadb."""
    with server_class() as server, server.create_database() as database:
        database.run("CREATE TABLE t (word TEXT)", "INSERT INTO t VALUES ('one')")
        assert run_sql(minimal_root, database.define_table("t", "word STRING"), "SELECT * FROM t") == '{"word":"one"}\n'


def test_alias_lets_plain_python_import_pyflink(minimal_root):
    minimal_root.write_file("plain.py", PRELUDE + "print(*t_env.execute_sql(\"SELECT shout('a')\").collect())")
    minimal_root.get_output("python", "-m", "tailrace.install_alias")
    assert minimal_root.get_output("python", "plain.py") == "<Row('A')>\n"
    minimal_root.get_output("python", "-m", "tailrace.install_alias", "--remove")
    assert "No module named 'pyflink'" in minimal_root.run("python", "plain.py").stderr
