libhost_a_SOURCES += \
	store/batch.c store/batch.h \
	store/captures.c store/captures.h \
	store/form.c store/form.h \
	store/ingest.c store/ingest.h \
	store/reader.c store/reader.h \
	store/store.c store/store.h

EMBEDDED += \
	store/batch.sql store/captures.sql store/checks.sql store/ingest.sql store/reader.sql \
	store/schema.sql store/store.sql
