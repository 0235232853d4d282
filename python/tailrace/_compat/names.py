"""Resolves a name that a PyFlink module has only because it imports it, or had in release 1.15 or 1.16."""

from importlib import import_module
from typing import Any

# Modules that have no counterpart at the same path.
MODULE_ALIASES = {
    "common.utils": "_compat.jvm",
    "dataframe.dataframe_config": "dataframe.context",
    "dataframe.errors": "_compat.jvm",
    "dataframe.validation": "_compat.jvm",
    "datastream.utils": "_compat.jvm",
    "java_gateway": "_compat.jvm",
    "serializers": "_compat.jvm",
    "table.literal": "_compat.jvm",
    "table.serializers": "_compat.jvm",
    "table.typehints": "_compat.jvm",
    "table.utils": "_compat.jvm",
    "util.api_stability_decorators": "_compat.annotations",
    "util.java_utils": "_compat.jvm",
    "version": "_compat.annotations",
}

# By defining module. Of two classes with one name, a module gets the one in its own package.
_NAMES = {
    "_compat.annotations": "ACC IN IN1 IN2 K KEY OUT T V W W2 Deprecated Experimental Internal Public PublicEvolving",
    "_compat.jvm": """
        ArrowSerializer AssignerWithPeriodicWatermarksWrapper AsyncFunctionDescriptor BatchedSerializer
        BytesContentPlanReference CustomCheckpointStorage CustomStateBackend DelegatingAsyncScalarFunction
        DelegatingPandasAggregateFunction DelegatingScalarFunction DelegationTableFunction Descriptor ExternalTypeInfo
        FunctionWrapper InternalIterableAllWindowFunction InternalIterableProcessAllWindowFunction
        InternalIterableProcessWindowFunction InternalIterableWindowFunction InternalProcessAllWindowContext
        InternalProcessWindowContext InternalSingleValueAllWindowFunction InternalSingleValueProcessAllWindowFunction
        InternalSingleValueProcessWindowFunction InternalSingleValueWindowFunction InternalWindowFunction
        JavaFunctionWrapper JavaObjectWrapper LocalTimeTypeInfo PandasAggregateFunctionWrapper
        PassThroughAllWindowFunction PassThroughWindowFunction PickleSerializer Procedure ReduceFunctionWrapper
        ResultTypeQueryable StreamTransformer SupportsPreprocessing VoidNamespaceSerializer WindowOperationDescriptor
        convert_py4j_exception convert_to_python_obj create_hadoop_configuration create_java_properties get_gateway
        get_j_env_configuration to_expression_jarray GenericMetricGroup MetricGroupType
        add_jars_to_context_class_loader add_version_doc capture_java_exception create_url_class_loader from_j_duration
        from_j_flink_time get_field get_field_value install_exception_handler install_py4j_hooks invoke_method
        is_instance_of is_local_deployment load_java_class long_to_int_with_bit_mixing mod_inverse
        pickled_bytes_to_python_converter to_j_duration to_j_explain_detail_arr to_j_flink_time to_jarray
        tz_convert_from_internal""",
    "common": """
        ConfigOption ConfigOptions Configuration DeserializationSchema Duration Encoder ExecutionConfig ExecutionMode
        InputDependencyConstraint RestartStrategies RestartStrategyConfiguration Row RowKind SerializationSchema Time
        TypeInformation TypeSerializer Types typeinfo""",
    "common.constants": "MAX_LONG_VALUE MIN_LONG_VALUE",
    "common.serialization": "BulkWriterFactory RowDataBulkWriterFactory",
    "common.typeinfo": "RowTypeInfo",
    "common.watermark_strategy": "TimestampAssigner",
    "dataframe": "DataFrame",
    "datastream": """
        CheckpointStorage OutputTag RuntimeExecutionMode SlotSharingGroup StateBackend StreamExecutionEnvironment
        DataStream FsStateBackend MemoryStateBackend RocksDBStateBackend TimeCharacteristic TimeDomain TimerService""",
    "datastream.connectors.base": "DeliveryGuarantee Sink Source",
    "datastream.connectors.kafka": "FlinkKafkaConsumerBase FlinkKafkaProducerBase Semantic",
    "datastream.connectors.pulsar": "PulsarDeserializationSchema SubscriptionType",
    "datastream.formats.avro": "AvroRowDeserializationSchema AvroRowSerializationSchema",
    "datastream.formats.csv": "CsvRowDeserializationSchema CsvRowSerializationSchema",
    "datastream.formats.json": "JsonRowDeserializationSchema JsonRowSerializationSchema",
    "datastream.functions": """
        AggregateFunction AllWindowFunction BroadcastProcessFunction CoFlatMapFunction CoMapFunction CoProcessFunction
        FilterFunction FlatMapFunction Function KeyedBroadcastProcessFunction KeyedCoProcessFunction
        KeyedProcessFunction KeySelector MapFunction NullByteKeySelector Partitioner ProcessAllWindowFunction
        ProcessFunction ProcessWindowFunction ReduceFunction RuntimeContext SinkFunction SourceFunction
        WindowFunction""",
    "datastream.state": """
        AggregatingState AggregatingStateDescriptor BroadcastState ListState ListStateDescriptor MapState
        MapStateDescriptor ReadOnlyBroadcastState ReducingState ReducingStateDescriptor State StateDescriptor
        ValueState ValueStateDescriptor""",
    "datastream.window": """
        CountWindowSerializer GlobalWindowSerializer MergingWindowAssigner TimeWindowSerializer Trigger""",
    "metrics": "MetricGroup",
    "table": """
        AggregateFunction DataTypes ExplainDetail Expression Model ModelDescriptor Module Schema TableAggregateFunction
        ListView MapView StatementSet Table TableDescriptor TableEnvironment TableSchema TableSink TableSource""",
    "table.expressions": "call_sql col if_then_else is_nan not_ or_ with_columns without_columns",
    "table.resolved_expression": "ResolvedExpression",
    "table._arrow_types": "create_arrow_schema from_arrow_type to_arrow_type",
    "table.types": """
        ArrayType AtomicType BinaryType BooleanType CharType DataType DateType DayTimeIntervalType DecimalType
        DoubleType FloatType FractionalType IntegralType LocalZonedTimestampType MapType MultisetType NullType RowField
        RowType TimestampType TimeType VarBinaryType VarCharType""",
    "table.udf": """
        UserDefinedAggregateFunctionWrapper UserDefinedAsyncScalarFunctionWrapper UserDefinedFunctionWrapper
        UserDefinedScalarFunctionWrapper UserDefinedTableFunctionWrapper UserDefinedFunction udaf udtaf""",
}

# Names that `from module import *` has in one of the releases, beyond the module's own `__all__`.
_ROW_SCHEMAS = """AvroRowDeserializationSchema AvroRowSerializationSchema CsvRowDeserializationSchema
    CsvRowSerializationSchema JsonRowDeserializationSchema JsonRowSerializationSchema"""
_EXPORTED_NAMES = {
    "common": f"AssignerWithPeriodicWatermarksWrapper {_ROW_SCHEMAS}",
    "common.serialization": _ROW_SCHEMAS,
    "datastream": "CustomCheckpointStorage CustomStateBackend",
    "datastream.checkpoint_storage": "CustomCheckpointStorage",
    "datastream.connectors": """FileEnumeratorProvider FileSourceBuilder FileSplitAssignerProvider
        PulsarDeserializationSchema PulsarSourceBuilder SubscriptionType""",
    "datastream.connectors.cassandra": "CassandraCommitter",
    "datastream.functions": "TimerService",
    "datastream.state_backend": "CustomStateBackend FsStateBackend MemoryStateBackend RocksDBStateBackend",
    "table.catalog": "Procedure",
    "table.plan_reference": "BytesContentPlanReference",
}


def list_exported_names(module_name: str) -> list[str]:
    return _EXPORTED_NAMES.get(module_name.partition(".")[2], "").split()


def resolve_name(module_name: str, name: str) -> Any:
    """Raises AttributeError for a name that is in no module's list."""
    package = module_name.partition(".")[2].partition(".")[0]
    modules = [module for module, names in _NAMES.items() if name in names.split()]
    modules.sort(key=lambda module: not module.startswith(package))
    if not modules or f"tailrace.{modules[0]}" == module_name:
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
    return getattr(import_module(f"tailrace.{modules[0]}"), name)
