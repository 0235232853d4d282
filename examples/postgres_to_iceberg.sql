-- Keeps an Iceberg table equal to a PostgreSQL table. docs/guides/change-capture.md explains each step.
--
--     export PGHOST=localhost PGPORT=5432 PGDATABASE=shop PGUSER=tailrace PGPASSWORD=...
--     tailrace run examples/postgres_to_iceberg.sql
SET 'execution.checkpointing.dir' = 'checkpoints';
SET 'execution.checkpointing.interval' = '5 s';

CREATE TABLE orders (id BIGINT PRIMARY KEY NOT ENFORCED, shop STRING, price DECIMAL(8, 2)) WITH (
  'connector' = 'postgres-cdc',
  'hostname' = '${PGHOST}',
  'port' = '${PGPORT}',
  'username' = '${PGUSER}',
  'password' = '${PGPASSWORD}',
  'database-name' = '${PGDATABASE}',
  'schema-name' = 'public',
  'table-name' = 'orders',
  'slot.name' = 'orders_to_lake'
);

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'warehouse');
CREATE DATABASE IF NOT EXISTS lake.shop;
CREATE TABLE IF NOT EXISTS lake.shop.orders (id BIGINT PRIMARY KEY NOT ENFORCED, shop STRING, price DECIMAL(8, 2))
WITH (
  'write.upsert.enabled' = 'true',
  -- Without these two, the snapshot and the metadata file of every checkpoint are kept for ever.
  'history.expire.max-snapshot-age-ms' = '3600000',
  'write.metadata.delete-after-commit.enabled' = 'true'
);

INSERT INTO lake.shop.orders SELECT * FROM orders;
