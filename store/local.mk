libviewer_a_SOURCES += store/store.c store/store.h store/batch.c store/batch.h

EMBEDDED += store/batch.sql store/checks.sql store/schema.sql store/store.sql

libviewer_a_SOURCES += store/captures.c store/captures.h
EMBEDDED += store/captures.sql

libviewer_a_SOURCES += store/form.c store/form.h store/ingest.c store/ingest.h
EMBEDDED += store/ingest.sql
libviewer_a_SOURCES += store/reader.c store/reader.h
EMBEDDED += store/reader.sql
