SET 'parallelism.default' = '2';
SET 'table.local-time-zone' = 'UTC';
SET 'execution.checkpointing.interval' = '200ms';
SET 'pipeline.name' = 'running job';
CREATE TABLE `default_catalog`.`default_database`.`numbers` (
  `n` INT
)
WITH (
  'connector' = 'filesystem',
  'path' = 'in',
  'format' = 'json',
  'source.monitor-interval' = '50 ms'
)
;
CREATE TEMPORARY TABLE `default_catalog`.`default_database`.`copied` (
  `job` STRING,
  `n` INT
)
WITH (
  'format-version' = '2',
  'connector' = 'iceberg',
  'catalog-name' = 'default_catalog',
  'catalog-database' = 'default_database',
  'catalog-table' = 'copied',
  'src-catalog.type' = 'iceberg',
  'src-catalog.catalog-type' = 'hadoop',
  'src-catalog.warehouse' = '/proc/self/cwd/data/warehouse',
  'src-catalog.base-sequence-number' = '0',
  'src-catalog.table-size-bytes' = '0'
)
;
INSERT INTO copied SELECT 'running', n FROM numbers;
