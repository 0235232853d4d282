-- Reads orders from one Kafka topic, and writes each shop's revenue per minute to another, exactly once.
--
--     BROKERS=localhost:9092 tailrace run examples/kafka_windows.sql
--
-- Create the topics orders and revenue first. An order is a JSON message such as
--     {"shop": "north", "price": 4.50, "placed_at": "2025-03-04 09:00:05"}
-- A minute's result is written when an order arrives that is at least 5 seconds past its end.
SET 'execution.checkpointing.dir' = 'checkpoints';
SET 'execution.checkpointing.interval' = '1 s';
SET 'table.exec.source.idle-timeout' = '1 min'; -- A partition without orders then does not hold the windows open.

CREATE TABLE orders (
  shop STRING,
  price DECIMAL(8, 2),
  placed_at TIMESTAMP(3),
  WATERMARK FOR placed_at AS placed_at - INTERVAL '5' SECOND
) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = '${BROKERS}',
  'topic' = 'orders',
  'format' = 'json',
  'scan.startup.mode' = 'earliest-offset'
);

CREATE TABLE revenue (window_start TIMESTAMP(3), shop STRING, revenue DECIMAL(18, 2)) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = '${BROKERS}',
  'topic' = 'revenue',
  'format' = 'json',
  'sink.delivery-guarantee' = 'exactly-once', -- The default is at-least-once.
  'sink.transactional-id-prefix' = 'revenue'
);

INSERT INTO revenue
SELECT window_start, shop, SUM(price)
FROM TUMBLE(TABLE orders, DESCRIPTOR(placed_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, shop;
