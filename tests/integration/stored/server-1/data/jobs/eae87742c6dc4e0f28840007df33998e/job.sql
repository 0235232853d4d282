SET 'parallelism.default' = '2';
SET 'table.local-time-zone' = 'UTC';
SET 'execution.checkpointing.interval' = '1000 ms';
SET 'tailrace.aggregate.emit-empty-result' = 'true';
SET 'execution.runtime-mode' = 'STREAMING';
CREATE TEMPORARY TABLE `default_catalog`.`default_database`.`orders` (
  `id` INT NOT NULL,
  `shop` STRING,
  `amount` INT,
  CONSTRAINT `PK_id` PRIMARY KEY (`id`) NOT ENFORCED
)
WITH (
  'write.upsert.enabled' = 'true',
  'format-version' = '2',
  'connector' = 'iceberg',
  'catalog-name' = 'default_catalog',
  'catalog-database' = 'default_database',
  'catalog-table' = 'orders',
  'src-catalog.type' = 'iceberg',
  'src-catalog.catalog-type' = 'hadoop',
  'src-catalog.warehouse' = '/proc/self/cwd/data/warehouse',
  'src-catalog.base-sequence-number' = '1',
  'src-catalog.table-size-bytes' = '1504',
  'tailrace.materialized.refresh-mode' = 'CONTINUOUS',
  'tailrace.materialized.freshness-ms' = '1000'
)
;
CREATE TEMPORARY TABLE `default_catalog`.`default_database`.`shops` (
  `shop` STRING
)
WITH (
  'tailrace.materialized.refresh-mode' = 'CONTINUOUS',
  'tailrace.materialized.freshness-ms' = '1000',
  'tailrace.materialized.id' = 'f9cba8e503038b66',
  'tailrace.materialized.state' = 'active',
  'tailrace.materialized.generation' = '1',
  'tailrace.materialized.multiset' = 'true',
  'connector' = 'iceberg',
  'catalog-name' = 'default_catalog',
  'catalog-database' = 'default_database',
  'catalog-table' = 'shops',
  'src-catalog.type' = 'iceberg',
  'src-catalog.catalog-type' = 'hadoop',
  'src-catalog.warehouse' = '/proc/self/cwd/data/warehouse',
  'src-catalog.base-sequence-number' = '0',
  'src-catalog.table-size-bytes' = '0'
)
;
INSERT INTO `default_catalog`.`default_database`.`shops` SELECT `shop` FROM (
SELECT shop FROM orders
);
