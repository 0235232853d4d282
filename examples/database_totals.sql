-- Writes each account's total of a CSV file to a database table. A row that exists is updated by its primary key.
--
--     sqlite3 totals.db 'CREATE TABLE totals (account TEXT PRIMARY KEY, payment_count INTEGER, total INTEGER)'
--     PAYMENTS=examples/payments.csv DATABASE_URL=jdbc:sqlite:totals.db tailrace run examples/database_totals.sql
--
-- For PostgreSQL or MySQL, use a URL such as jdbc:postgresql://localhost/shop, and add 'username' and 'password'.
CREATE TABLE payments (account STRING, amount BIGINT, paid_at TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${PAYMENTS}', 'format' = 'csv');

CREATE TABLE totals (account STRING PRIMARY KEY NOT ENFORCED, payment_count BIGINT, total BIGINT)
WITH ('connector' = 'jdbc', 'url' = '${DATABASE_URL}', 'table-name' = 'totals');

INSERT INTO totals SELECT account, COUNT(*), SUM(amount) FROM payments GROUP BY account;
