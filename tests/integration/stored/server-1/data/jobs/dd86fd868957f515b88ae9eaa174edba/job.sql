SET 'parallelism.default' = '2';
SET 'table.local-time-zone' = 'UTC';
SET 'execution.checkpointing.interval' = '200ms';
SET 'pipeline.name' = 'failed job';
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
CREATE TABLE `default_catalog`.`default_database`.`discarded` (
  `n` INT
)
WITH (
  'connector' = 'blackhole'
)
;
INSERT INTO discarded SELECT 1 / n FROM numbers;
