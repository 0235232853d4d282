// Serves a REST catalog on loopback, and executes one JSON command for each line of standard input.
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.avro.Avro;
import org.apache.iceberg.catalog.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.*;
import org.apache.iceberg.deletes.*;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.*;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.*;
import org.apache.iceberg.types.*;
import org.eclipse.jetty.ee10.servlet.*;
import org.eclipse.jetty.server.Server;

public class IcebergPeer {
    static final ObjectMapper JSON = new ObjectMapper();
    static final Configuration HADOOP = new Configuration();
    static final JdbcCatalog CATALOG = new JdbcCatalog();

    public static void main(String[] arguments) throws Exception {
        HADOOP.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
        CATALOG.setConf(HADOOP);
        CATALOG.initialize("rest", Map.of("uri", "jdbc:sqlite:" + arguments[1] + "/catalog.db?busy_timeout=60000",
                "warehouse", arguments[1] + "/warehouse", "jdbc.schema-version", "V1", "clients", "1"));
        var context = new ServletContextHandler();
        context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(CATALOG))), "/*");
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        server.setHandler(context);
        server.start();
        System.out.println("{\"result\": \"ready\"}");
        var input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> response;
            try {
                response = Map.of("result", execute(JSON.readTree(line)));
            } catch (Exception | AssertionError error) {
                var trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                response = Map.of("error", trace.toString());
            }
            System.out.write(JSON.writeValueAsBytes(response));
            System.out.println();
        }
        System.exit(0);
    }

    static Object execute(JsonNode request) throws IOException {
        String command = request.get("command").asText(), name = request.get("table").asText();
        if (command.equals("create")) return createTable(TableIdentifier.parse(name), request);
        Table table = name.startsWith("/") ? new HadoopTables(HADOOP).load(name) : CATALOG.loadTable(TableIdentifier.parse(name));
        switch (command) {
            case "append" -> appendRows(table, request.get("first").asInt(), request.get("end").asInt(), request.has("avro"));
            case "delete_positions" -> deletePositions(table, request.get("divisor").asInt());
            case "delete_key" -> deleteKey(table, request.get("key").asInt(), request.has("avro"));
            case "tag" -> table.manageSnapshots().createTag(request.get("name").asText(), table.currentSnapshot().snapshotId()).commit();
            case "verify" -> verifyFiles(table);
            case "read_metadata" -> {
                return readMetadataTable(table, request.get("name").asText());
            }
            default -> {
                return readRows(table);
            }
        }
        return table.currentSnapshot().snapshotId();
    }

    /** Each element of "partitioning" is a column, a transform and its parameter. */
    static String createTable(TableIdentifier name, JsonNode request) {
        Schema schema = SchemaParser.fromJson(request.get("schema"));
        var spec = PartitionSpec.builderFor(schema);
        for (JsonNode field : request.get("partitioning")) {
            String column = field.get(0).asText();
            switch (field.get(1).asText()) {
                case "bucket" -> spec.bucket(column, field.get(2).asInt());
                case "truncate" -> spec.truncate(column, field.get(2).asInt());
                case "year" -> spec.year(column);
                case "month" -> spec.month(column);
                case "day" -> spec.day(column);
                case "hour" -> spec.hour(column);
                default -> spec.identity(column);
            }
        }
        return CATALOG.createTable(name, schema, spec.build(), Map.of("format-version", request.get("version").asText())).location();
    }

    /** The value of `type` in row `id`. Rows cover negative numbers, times before 1970, long text and NULLs. */
    static Object generateValue(Type type, int id) {
        long number = (id - 3) * 7919L;
        var instant = Instant.ofEpochSecond(number * 1000, type.toString().endsWith("_ns") ? 123_456_789 : 123_456_000);
        var utc = instant.atOffset(ZoneOffset.UTC);
        return switch (type.typeId()) {
            case BOOLEAN -> id % 2 == 0;
            case INTEGER -> (int) number;
            case LONG -> number << 24;
            case FLOAT -> id == 1 ? Float.NaN : number / 4f;
            case DOUBLE -> number / 8.0;
            case DECIMAL -> BigDecimal.valueOf(number, ((Types.DecimalType) type).scale());
            case DATE -> utc.toLocalDate();
            case TIME -> utc.toLocalTime().withNano(125_000_000);
            case TIMESTAMP, TIMESTAMP_NANO -> type.toString().contains("tz") ? utc : utc.toLocalDateTime();
            case STRING -> "\u00e9/\ud83d\ude00 ".repeat(id % 7) + id;
            case UUID -> new UUID(number, id);
            case FIXED -> ByteBuffer.allocate(4).putInt((int) number).array();
            case BINARY -> ByteBuffer.wrap(("\u00ff".repeat(id % 7 * 2) + id).getBytes(java.nio.charset.StandardCharsets.UTF_8));
            case LIST -> Collections.nCopies(id % 3, generateValue(type.asListType().elementType(), id));
            case MAP -> Map.of(generateValue(type.asMapType().keyType(), id), generateValue(type.asMapType().valueType(), id));
            default -> generateRecord(type.asStructType(), id);
        };
    }

    static Record generateRecord(Types.StructType type, int id) {
        Record record = GenericRecord.create(type);
        for (var field : type.fields())
            record.setField(field.name(), field.name().equals("id") ? (Object) id
                    : field.isOptional() && id % 5 == 4 ? null : generateValue(field.type(), id));
        return record;
    }

    static OutputFile createFile(Table table) {
        return table.io().newOutputFile(table.location() + "/data/" + UUID.randomUUID());
    }

    static PartitionKey getPartition(Table table, PartitionSpec spec, Record record) {
        var key = new PartitionKey(spec, table.schema());
        key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record));
        return key;
    }

    static void appendRows(Table table, int firstId, int endId, boolean isAvro) throws IOException {
        var partitions = new HashMap<PartitionKey, List<Record>>();
        for (int id = firstId; id < endId; id++) {
            Record record = generateRecord(table.schema().asStruct(), id);
            partitions.computeIfAbsent(getPartition(table, table.spec(), record), key -> new ArrayList<>()).add(record);
        }
        AppendFiles append = table.newAppend();
        for (var partition : partitions.entrySet()) {
            DataWriter<Record> writer = isAvro
                    ? Avro.writeData(createFile(table)).forTable(table).withPartition(partition.getKey())
                            .createWriterFunc(org.apache.iceberg.data.avro.DataWriter::create).build()
                    : Parquet.writeData(createFile(table)).forTable(table)
                            .createWriterFunc(GenericParquetWriter::create).withPartition(partition.getKey()).build();
            writer.write(partition.getValue());
            writer.close();
            append.appendFile(writer.toDataFile());
        }
        append.commit();
    }

    static List<Record> readFile(Table table, DataFile file) throws IOException {
        var records = new ArrayList<Record>();
        try (CloseableIterable<Record> reader = Parquet.read(table.io().newInputFile(file.location())).project(table.schema())
                .createReaderFunc(type -> GenericParquetReaders.buildReader(table.schema(), type)).build()) {
            reader.forEach(records::add);
        }
        return records;
    }

    /** Deletes the rows whose ID divided by 50 is a multiple of `divisor`, which gives bitmaps with runs. */
    static void deletePositions(Table table, int divisor) throws IOException {
        RowDelta delta = table.newRowDelta();
        var vectors = new BaseDVFileWriter(OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PUFFIN).build(), path -> null);
        for (FileScanTask task : table.newScan().planFiles()) {
            List<Record> records = readFile(table, task.file());
            PositionDeleteWriter<Record> writer = TableUtil.formatVersion(table) >= 3 ? null : Parquet.writeDeletes(createFile(table))
                    .withSpec(task.spec()).withPartition(task.partition()).buildPositionWriter();
            for (int position = 0; position < records.size(); position++) {
                if ((int) records.get(position).getField("id") / 50 % divisor != 0) continue;
                if (writer == null) vectors.delete(task.file().location(), position, task.spec(), task.partition());
                else writer.write(PositionDelete.<Record>create().set(task.file().location(), position));
            }
            if (writer == null) continue;
            writer.close();
            delta.addDeletes(writer.toDeleteFile());
        }
        vectors.close();
        vectors.result().deleteFiles().forEach(delta::addDeletes);
        delta.commit();
    }

    static void deleteKey(Table table, int id, boolean isAvro) throws IOException {
        Schema keySchema = table.schema().select("id");
        var partition = getPartition(table, table.spec(), generateRecord(table.schema().asStruct(), id));
        int keyId = keySchema.findField("id").fieldId();
        EqualityDeleteWriter<Record> writer = isAvro
                ? Avro.writeDeletes(createFile(table)).forTable(table).rowSchema(keySchema).withPartition(partition)
                        .equalityFieldIds(keyId).createWriterFunc(org.apache.iceberg.data.avro.DataWriter::create).buildEqualityWriter()
                : Parquet.writeDeletes(createFile(table)).forTable(table).rowSchema(keySchema).withPartition(partition)
                        .equalityFieldIds(keyId).createWriterFunc(GenericParquetWriter::create).buildEqualityWriter();
        writer.write(generateRecord(keySchema.asStruct(), id));
        writer.close();
        table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
    }

    /** Checks every row against its file's partition, and against the bounds of its top-level columns. */
    static void verifyFiles(Table table) throws IOException {
        for (FileScanTask task : table.newScan().includeColumnStats().planFiles()) {
            DataFile file = task.file();
            List<Record> records = readFile(table, file);
            if (records.size() != file.recordCount() || table.io().newInputFile(file.location()).getLength() != file.fileSizeInBytes())
                throw new AssertionError("wrong record count or size: " + file);
            for (Record record : records) {
                if (Comparators.forType(task.spec().partitionType()).compare(getPartition(table, task.spec(), record), file.partition()) != 0)
                    throw new AssertionError(record + " is not in partition " + file.partition());
                StructLike values = new InternalRecordWrapper(table.schema().asStruct()).wrap(record);
                for (int index = 0; index < values.size(); index++) {
                    var field = table.schema().columns().get(index);
                    Object value = values.get(index, Object.class);
                    if (value == null || !field.type().isPrimitiveType() || value.equals(Float.NaN) || field.type().typeId() == Type.TypeID.UUID) continue;
                    Comparator<Object> order = Comparators.forType(field.type().asPrimitiveType());
                    if (order.compare(Conversions.fromByteBuffer(field.type(), file.lowerBounds().get(field.fieldId())), value) > 0
                            || order.compare(Conversions.fromByteBuffer(field.type(), file.upperBounds().get(field.fieldId())), value) < 0)
                        throw new AssertionError(value + " is outside the bounds of " + field);
                }
            }
        }
    }

    /** Each row maps all column names to text, which is empty unless the column is an int, a long or a string. */
    static List<Map<String, String>> readMetadataTable(Table table, String name) throws IOException {
        Table metadata = MetadataTableUtils.createMetadataTableInstance(table, MetadataTableType.from(name));
        var comparedTypes = Set.of(Type.TypeID.INTEGER, Type.TypeID.LONG, Type.TypeID.STRING);
        var rows = new ArrayList<Map<String, String>>();
        for (FileScanTask task : metadata.newScan().planFiles()) {
            for (StructLike values : task.asDataTask().rows()) {
                var row = new LinkedHashMap<String, String>();
                for (var column : metadata.schema().columns())
                    row.put(column.name(), comparedTypes.contains(column.type().typeId())
                            ? Objects.toString(values.get(row.size(), Object.class), null) : "");
                rows.add(row);
            }
        }
        return rows;
    }

    static List<List<String>> readRows(Table table) throws IOException {
        var rows = new ArrayList<List<String>>();
        try (var records = IcebergGenerics.read(table).build()) {
            for (Record record : records) {
                var row = new ArrayList<String>();
                for (int index = 0; index < table.schema().columns().size(); index++) {
                    Object value = record.get(index);
                    if (value instanceof ByteBuffer buffer) value = org.apache.iceberg.util.ByteBuffers.toByteArray(buffer);
                    row.add(value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value == null ? null : value.toString());
                }
                rows.add(row);
            }
        }
        return rows;
    }
}
