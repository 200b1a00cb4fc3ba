PRAGMA application_id = 1212958040;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE audit (
            seq INTEGER PRIMARY KEY, at TEXT NOT NULL, batch INTEGER, record TEXT,
            action TEXT NOT NULL, actor TEXT NOT NULL, reason TEXT NOT NULL,
            before TEXT, after TEXT);
INSERT INTO "audit" VALUES(1,'2026-12-25T20:15:12+00:00',1,NULL,'opened','batch','2 records',NULL,NULL);
INSERT INTO "audit" VALUES(2,'2026-12-25T20:15:12+00:00',1,'a','done','model scripted','extracted',NULL,'{"id": "a", "number": "C-7", "parties": ["Mock Mills Ltd", "Fake Freight Inc"], "amount": 1250.5, "currency": "EUR", "date": "2024-05-03", "exception": 0, "remark": null}');
INSERT INTO "audit" VALUES(3,'2026-12-25T20:15:12+00:00',1,'b','queued','model scripted','the amount is not above 0',NULL,NULL);
CREATE TABLE batches (id INTEGER PRIMARY KEY, opened TEXT NOT NULL, rolled_back TEXT);
INSERT INTO "batches" VALUES(1,'2026-12-25T20:15:12+00:00',NULL);
CREATE TABLE contracts (
            id TEXT PRIMARY KEY, number TEXT, parties TEXT, amount NUMERIC CHECK (amount > 0),
            currency TEXT, date TEXT CHECK (date IS date(date, '+0 days')),
            exception INTEGER NOT NULL CHECK (exception IN (0, 1)), remark TEXT) WITHOUT ROWID;
INSERT INTO "contracts" VALUES('a','C-7','["Mock Mills Ltd", "Fake Freight Inc"]',1250.5,'EUR','2024-05-03',0,NULL);
CREATE TABLE records (
            id TEXT PRIMARY KEY, text TEXT NOT NULL, batch INTEGER NOT NULL,
            status TEXT NOT NULL, reason TEXT NOT NULL, draft TEXT) WITHOUT ROWID;
INSERT INTO "records" VALUES('a','Contract No. C-7 between Mock Mills Ltd and Fake Freight Inc. Signed 3 May 2024 for EUR 1,250.50.',1,'done','extracted',NULL);
INSERT INTO "records" VALUES('b','The price is EUR 0.',1,'queued','the amount is not above 0','{"number": null, "parties": null, "amount": 0, "currency": "EUR", "date": null, "exception": 0, "remark": null}');
CREATE TABLE snapshots (
            batch INTEGER, record TEXT, before TEXT NOT NULL, left_as TEXT NOT NULL,
            PRIMARY KEY (batch, record)) WITHOUT ROWID;
INSERT INTO "snapshots" VALUES(1,'a','{"records": null, "contracts": null}','93802a0a2f78b93a73fda7f4be6d93790e2bd27b9566ad3a9ab27dd226418457');
INSERT INTO "snapshots" VALUES(1,'b','{"records": null, "contracts": null}','9bf401ed46d68b85ee35cc7b0b38ddf646cf7946b14d16e3b5f1a67225bbf248');
COMMIT;
