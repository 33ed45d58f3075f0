CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, size INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
  INSERT INTO t SELECT i, printf('item-%d', i * 7919 % 50021), i * 31 % 1009 FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(*), sum(a.size) FROM t a JOIN t b ON a.name = b.name WHERE b.size < 300;
SELECT size, max(upper(name)) FROM t GROUP BY size ORDER BY 2 LIMIT 3;
