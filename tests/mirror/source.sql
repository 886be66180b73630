CREATE TYPE plan AS ENUM ('free', 'team', 'business');

-- The seeded stream changes these two.
CREATE TABLE members (
  id bigint PRIMARY KEY, handle text NOT NULL, plan plan, credit numeric(10,2), visits int, listed boolean NOT NULL,
  essay text, seen timestamp, legacy text
);
ALTER TABLE members ALTER essay SET STORAGE EXTERNAL;
CREATE TABLE seats (room int, seat int, holder text, price numeric(7,2), PRIMARY KEY (room, seat));
ALTER TABLE seats REPLICA IDENTITY FULL;

CREATE TABLE samples (
  id int PRIMARY KEY,
  fixed numeric(14,3), free numeric, whole numeric(22,0), wide numeric(48,9), cash money,
  single real, double float8, small smallint, large bigint, flag boolean,
  instant timestamptz, clock timestamp, clock_ms timestamp(3), day date,
  hour time, hour_ms time(3), hour_zoned timetz, span interval,
  token uuid, document json, tree jsonb, level plan, blob bytea, mask bit(12),
  address inet, spot point, stretch int4range, markup xml, padded char(5), words text,
  counts int[], names text[], prices numeric(6,2)[], amounts numeric[], clocks timestamp[], days date[]
);
INSERT INTO samples VALUES (
  1, -98765432109.876, 2.71828182845904523536028747, 9876543210987654321098,
  987654321098765432109876543210987654321.987654321, 4321.09,
  0.3, 0.3, -32768, -9223372036854775808, false,
  '2025-10-26 02:30:00.654321-03', '2025-10-26 02:30:00.654321', '1969-12-31 23:59:59.999', '2000-02-29',
  '23:59:59.999999', '00:00:00.001', '08:30:00-05', '2 days 01:02:03.456',
  '3f2b8c1e-5d4a-4e7b-9c60-1a2b3c4d5e6f', '{"z":  [1]}', '{"k": [0.10, null]}', 'team', '\x00ff10', B'100000000011',
  '192.0.2.7/24', '(1.5,-2)', '[3,9)', '<p>é</p>', 'xy', E'Zoë "says"\n\\ 🙂',
  '{4,NULL,-6}', '{"a,b",NULL,""}', '{0.50,NULL}', '{0.001,1000}', '{"1999-12-31 23:59:59"}', '{1999-12-31,NULL}'
);
INSERT INTO samples (id) VALUES (2);
INSERT INTO samples (id, instant, clock, clock_ms, day) VALUES
  (3, 'infinity', 'infinity', 'infinity', 'infinity'),
  (4, '-infinity', '-infinity', '-infinity', '-infinity'),
  (5, '9999-12-31 23:59:59.999999+00', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999', '9999-12-31');
INSERT INTO samples (id, single, double, free, hour, span, counts, clocks, days) VALUES
  (7, 'NaN', '-Infinity', 'NaN', '24:00:00', '-3 hours', '{}', '{infinity,-infinity}', '{infinity,-infinity}'),
  (8, 3e38, 5e-300, 1e35, '00:00', '0', NULL, NULL, NULL);

-- Each row has one value so long that the log leaves it out while it does not change.
CREATE TABLE archives (
  id int PRIMARY KEY, revision int, body text, tree jsonb, blob bytea, names text[], counts int[], longs bigint[],
  tokens uuid[], days date[]
);
ALTER TABLE archives
  ALTER body SET STORAGE EXTERNAL, ALTER tree SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL,
  ALTER names SET STORAGE EXTERNAL, ALTER counts SET STORAGE EXTERNAL, ALTER longs SET STORAGE EXTERNAL,
  ALTER tokens SET STORAGE EXTERNAL, ALTER days SET STORAGE EXTERNAL;
INSERT INTO archives (id, revision, body) VALUES (1, 0, repeat('page ', 1000));
INSERT INTO archives (id, revision, tree) VALUES (2, 0, jsonb_build_array(repeat('leaf ', 1000)));
INSERT INTO archives (id, revision, blob) VALUES (3, 0, decode(repeat('c0ffee', 1500), 'hex'));
INSERT INTO archives (id, revision, names) VALUES (4, 0, array_fill('name'::text, ARRAY[700]));
INSERT INTO archives (id, revision, counts) VALUES (5, 0, array_fill(3, ARRAY[1200]));
INSERT INTO archives (id, revision, longs) VALUES (6, 0, array_fill(3::bigint, ARRAY[600]));
INSERT INTO archives (id, revision, tokens) VALUES (7, 0, array_fill(gen_random_uuid(), ARRAY[300]));
INSERT INTO archives (id, revision, days) VALUES (8, 0, array_fill('2025-06-01'::date, ARRAY[1200]));

CREATE TABLE by_number (id numeric(9,0) PRIMARY KEY, label text);
INSERT INTO by_number VALUES (5, 'five'), (5000, 'many');
CREATE TABLE by_token (id uuid PRIMARY KEY, label text);
INSERT INTO by_token VALUES (gen_random_uuid(), 'kept'), (gen_random_uuid(), 'gone');
CREATE TABLE by_time (day date, clock timestamp, label text, PRIMARY KEY (day, clock));
INSERT INTO by_time VALUES ('2025-06-01', '2025-06-01 12:00', 'gone'), ('2025-06-01', 'infinity', 'gone'), ('infinity', '2025-06-01', 'kept');

-- Its columns are named as the fields of an event are.
CREATE TABLE journal (id int PRIMARY KEY, op text, before text, after text, source text, dt date, _key text);
INSERT INTO journal VALUES (1, 'd', 'was', 'is', 'import', '2021-03-04', 'own');
