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
CREATE TEMPORARY TABLE `default_catalog`.`default_database`.`totals` (
  `shop` STRING,
  `total` INT
)
WITH (
  'tailrace.materialized.refresh-mode' = 'CONTINUOUS',
  'tailrace.materialized.freshness-ms' = '1000',
  'tailrace.materialized.id' = 'e5bd26a6de88922e',
  'tailrace.materialized.state' = 'active',
  'tailrace.materialized.generation' = '1',
  'tailrace.materialized.key' = '0',
  'connector' = 'iceberg',
  'catalog-name' = 'default_catalog',
  'catalog-database' = 'default_database',
  'catalog-table' = 'totals',
  'src-catalog.type' = 'iceberg',
  'src-catalog.catalog-type' = 'hadoop',
  'src-catalog.warehouse' = '/proc/self/cwd/data/warehouse',
  'src-catalog.base-sequence-number' = '0',
  'src-catalog.table-size-bytes' = '0'
)
;
INSERT INTO `default_catalog`.`default_database`.`totals` SELECT `shop`, `total` FROM (
SELECT shop, SUM(amount) AS total FROM orders GROUP BY shop
);
