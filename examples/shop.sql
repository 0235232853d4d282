-- Ten million made-up orders, spread over ten minutes, and the best-selling product of each minute.
CREATE TABLE orders (
  id BIGINT,
  product INT,
  price DECIMAL(6, 2),
  placed_at AS TIMESTAMPADD(SECOND, CAST(id * 600 / 10000000 AS INT), TIMESTAMP '2025-01-01 09:00:00.000'),
  WATERMARK FOR placed_at AS placed_at - INTERVAL '5' SECOND
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '1000000000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '9999999',
  'fields.product.min' = '1', 'fields.product.max' = '500',
  'fields.price.min' = '1', 'fields.price.max' = '200'
);

WITH takings AS (
  SELECT window_start, window_end, product, COUNT(*) AS orders, SUM(price) AS revenue
  FROM TUMBLE(TABLE orders, DESCRIPTOR(placed_at), INTERVAL '1' MINUTE)
  GROUP BY window_start, window_end, product
), ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY revenue DESC) AS place
  FROM takings
)
SELECT window_start, product, orders, revenue FROM ranked WHERE place = 1 ORDER BY window_start LIMIT 10;
