SELECT k, n, indkey, indkey[0], row_number() OVER (PARTITION BY k % 2 ORDER BY n DESC) FROM pg_index, LATERAL unnest(indkey) WITH ORDINALITY u (k, n) WHERE indrelid = to_regclass('t') ORDER BY n
